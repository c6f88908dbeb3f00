//! What readers other than keepone may make of a file's columns.

use keepone_format::Quirk;

use crate::proto::Message;
use crate::spec::{footer, pair, r#type as spec};
use crate::style::Style;
use crate::types::{Column, Kind};

/// The attribute in which Iceberg numbers a column.
const FIELD_ID: &[u8] = b"iceberg.id";

/// The quirks of each column.
pub fn of(style: &Style) -> Vec<Vec<Quirk>> {
    let types = style.footer.messages(footer::TYPES);
    let types = types.expect("the types were parsed when the file was opened");
    let of_column = |column: &Column| {
        let mut quirks = Vec::new();
        if style.is_positional {
            quirks.push(Quirk::Positional);
        }
        for part in column.walk() {
            if has_field_id(&types[part.id]) {
                quirks.push(Quirk::FieldId);
            }
            if part.kind.has_calendar() && style.hybrid() {
                quirks.push(Quirk::HybridCalendar);
            }
            match part.kind {
                Kind::Char(_) => quirks.push(Quirk::Padded),
                Kind::Micros => quirks.push(Quirk::UnusualType),
                _ => {}
            }
        }
        quirks
    };
    style.root.children.iter().map(of_column).collect()
}

fn has_field_id(stored_type: &Message) -> bool {
    let attributes = stored_type.messages(spec::ATTRIBUTES).unwrap_or_default();
    let is_id = |attribute: &Message| attribute.all_bytes(pair::KEY).any(|key| key == FIELD_ID);
    attributes.iter().any(is_id)
}
