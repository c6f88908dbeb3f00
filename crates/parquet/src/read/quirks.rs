//! What readers other than keepone may make of a file's columns.

use arrow::datatypes::DataType;
use keepone_format::Quirk;

use crate::metadata::Footer;
use crate::metadata::ids::{element, file, logical};
use crate::schema::{Annotation, Node, Shape};
use crate::thrift::Record;

/// The quirks of each column.
pub fn of(footer: &Footer) -> Vec<Vec<Quirk>> {
    let description = &footer.description;
    let elements = description.record.records(file::SCHEMA);
    let elements = elements.expect("the schema was parsed when the file was opened");
    let mut all = Vec::new();
    for node in &description.schema.columns {
        let mut quirks = Vec::new();
        let has_id = |record: &Record| record.int(element::FIELD_ID).is_some();
        if elements[node.elements.clone()].iter().any(has_id) {
            quirks.push(Quirk::FieldId);
        }
        add_nesting(node, &elements, &mut quirks);
        quirks.extend(description.declarations.quirks(node.field.name()));
        for leaf in &description.schema.leaves[node.leaves.clone()] {
            if leaf.calendar.is_some() {
                quirks.push(Quirk::HybridCalendar);
            }
            if let Annotation::Other(_) | Annotation::Simple(logical::BSON | logical::ENUM) =
                leaf.annotation
            {
                quirks.push(Quirk::UnusualType);
            }
        }
        all.push(quirks);
    }
    if footer.range_index.is_some() {
        all.push(vec![Quirk::NotStored]);
    }
    all
}

fn add_nesting(node: &Node, elements: &[Record], quirks: &mut Vec<Quirk>) {
    let name = |index: usize| {
        &elements[index]
            .binary(element::NAME)
            .expect("it was parsed")[..]
    };
    match &node.shape {
        Shape::Leaf => {}
        Shape::Struct(children) => {
            for child in children {
                add_nesting(child, elements, quirks);
            }
        }
        Shape::List { item, .. } => {
            let start = node.elements.start;
            if let (DataType::Map(..), Shape::Struct(pair)) = (node.field.data_type(), &item.shape)
            {
                let names = pair.iter().map(|part| name(part.elements.start));
                if !names.eq([&b"key"[..], b"value"]) {
                    quirks.push(Quirk::IrregularNesting);
                }
            } else if item.elements.start == start + 2 {
                match (name(start + 1), name(start + 2)) {
                    (b"list", b"element" | b"item") => {}
                    (b"bag", b"array" | b"array_element") => quirks.push(Quirk::LegacyList),
                    _ => quirks.push(Quirk::IrregularNesting),
                }
            } else {
                quirks.push(Quirk::IrregularNesting);
            }
            add_nesting(item, elements, quirks);
        }
    }
}
