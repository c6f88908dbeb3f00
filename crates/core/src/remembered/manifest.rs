//! The list of a table's segments, and the rule under which their facts were found.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use keepone_base::{Error, Result};
use keepone_commit::Session;
use keepone_options::Rule;
use serde::{Deserialize, Serialize};

use super::stack::{NewEntries, Stack, Writing};
use super::{Millis, Update, millis_after};

/// The name of the commit's property that holds it.
pub const PROPERTY: &str = "remembered";

/// Its serialised form is a part of the state format. A field that this version does not know could
/// change what the facts mean, so it is refused.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    /// The key's columns and the order's, in lower case. Under another rule, the facts mean nothing.
    key: BTreeSet<String>,
    order: Vec<String>,
    is_earliest: bool,
    has_versions: bool,
    /// What kind of value each of those columns holds, which a wider type does not change.
    pub kinds: Vec<String>,
    /// The last `--remember-deletes`, which holds for a run that gives none.
    pub period: Duration,

    last_segment: u32,
    /// The facts of keys.
    pub keys: Stack,
    /// The key changes that may have left values behind. They are read whole, by a late batch only.
    pub key_changes: Stack,
    /// The position of the last of those, or empty.
    #[serde(with = "as_hex")]
    pub last_key_change: Vec<u8>,

    /// Where rows may lack values, the greatest order values of any batch so far, or empty.
    #[serde(with = "as_hex")]
    pub latest: Vec<u8>,
    pub added_columns: Vec<AddedColumn>,
}

/// A column that came after some rows. These may have lacked it without anyone's knowing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AddedColumn {
    pub name: String,
    /// No such row has greater order values.
    #[serde(with = "as_hex")]
    pub after: Vec<u8>,
    pub expires: Millis,
}

impl Manifest {
    /// `None` if the table remembers no deletes.
    pub fn of(session: &Session) -> Result<Option<Self>> {
        let stored = session.properties().get(PROPERTY);
        stored.map(Self::deserialize).transpose().map_err(|error| {
            Error::refused(format_args!(
                "this keepone cannot read the table's remembered deletes ({error}); upgrade it"
            ))
        })
    }

    /// With no fact yet.
    pub fn new(rule: &Rule) -> Self {
        let lower = |name: &String| name.to_lowercase();
        let key = rule.key_columns().unwrap_or_default();
        Self {
            key: key.iter().map(lower).collect(),
            order: rule.order_columns().iter().map(lower).collect(),
            is_earliest: rule.is_earliest(),
            has_versions: rule.end_column().is_some(),
            ..Self::default()
        }
    }

    /// Whether its facts hold under this rule.
    pub fn is_for(&self, rule: &Rule) -> bool {
        let other = Self::new(rule);
        self.key == other.key
            && self.order == other.order
            && self.is_earliest == other.is_earliest
            && self.has_versions == other.has_versions
    }

    pub fn has_facts(&self) -> bool {
        !self.keys.is_empty() || !self.key_changes.is_empty()
    }

    pub fn has_expired(&self, now: SystemTime) -> bool {
        let now = millis_after(now, Duration::ZERO);
        self.keys
            .first_expired(now)
            .or(self.key_changes.first_expired(now))
            .is_some()
    }

    /// The update that adds these entries, and makes this the table's manifest.
    pub fn with(
        self,
        session: &Session,
        now: SystemTime,
        keys: NewEntries,
        key_changes: NewEntries,
    ) -> Result<Update> {
        self.rewrite(session, now, |[of_keys, of_key_changes], writing| {
            of_keys.push(keys, writing)?;
            of_key_changes.push(key_changes, writing)
        })
    }

    /// The update that drops the expired facts. `None` if there is none.
    pub fn without_expired(self, session: &Session, now: SystemTime) -> Result<Option<Update>> {
        let update = self.rewrite(session, now, |stacks, writing| {
            stacks
                .into_iter()
                .try_for_each(|stack| stack.purge(writing))
        })?;
        Ok(Some(update).filter(|update| !update.removed.is_empty()))
    }

    /// The update that forgets everything.
    pub fn forget(self) -> Update {
        Update {
            removed: self.keys.names().chain(self.key_changes.names()).collect(),
            ..Update::default()
        }
    }

    fn rewrite(
        mut self,
        session: &Session,
        now: SystemTime,
        change: impl FnOnce([&mut Stack; 2], &mut Writing) -> Result<()>,
    ) -> Result<Update> {
        let mut update = Update::default();
        let mut writing = Writing {
            session,
            now: millis_after(now, Duration::ZERO),
            last_id: &mut self.last_segment,
            update: &mut update,
        };
        change([&mut self.keys, &mut self.key_changes], &mut writing)?;
        update.manifest = serde_json::to_value(self).expect("it is plain data");
        Ok(update)
    }
}

mod as_hex {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&hex::encode(bytes))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
        hex::decode(String::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}
