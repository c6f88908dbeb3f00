//! A run's use of what the table remembers: finding the facts of its keys, and storing new ones.
//!
//! Order values are stored in their portable form, and compared in the form that the run's
//! [`OrderSpec`](crate::pipeline::keys::OrderSpec) gives them. Only this file sees both.

use std::collections::HashMap;
use std::time::Duration;

use keepone_base::{Error, Result};
use keepone_commit::Session;
use keepone_runtime::{RecordBuffer, ThreadBuffer};
use keepone_table::ColumnId;
use keepone_values::Meaning;

use crate::pinned::set_command;
use crate::pipeline::candidates::Candidates;
use crate::pipeline::details::Details;
use crate::pipeline::keys::portable;
use crate::pipeline::outline::{KeyChange, Outline};
use crate::pipeline::plan::Work;
use crate::remembered::{
    AddedColumn, Digest, Entry, Fact, Manifest, Millis, NewEntries, Update, What, digest,
    millis_after,
};

/// The keys of about this many bytes of candidates are looked up together.
const LOOKUP_BYTES: usize = 8 << 20;

/// The facts of some keys.
pub type Facts = HashMap<Digest, Vec<Fact>>;

pub struct Memory<'a> {
    work: Work<'a>,
    /// The table's, with what this run's options and columns change in it.
    manifest: Manifest,
    now: Millis,
}

/// The entries of a run's keys, by the bucket of their candidates.
pub enum Recalled<'a> {
    Nothing,
    Entries(&'a Memory<'a>, RecordBuffer<'a, u8, u8>),
}

impl<'a> Memory<'a> {
    /// `None` unless the plan remembers deletes. Refuses facts that were found under another rule.
    pub fn open(work: Work<'a>) -> Result<Option<Self>> {
        let Some(period) = work.plan.remembers_for() else {
            return Ok(None);
        };
        let table = work.stored.table;
        let rule = work.plan.operation.rule();
        let kinds = kinds_of_columns(work)?;
        let mut manifest = match Manifest::of(&table.session)? {
            Some(stored) if stored.is_for(&rule) && stored.kinds == kinds => stored,
            Some(stored) if stored.has_facts() => {
                let set = set_command(&table.options.location, table.options.state.as_deref());
                return Err(Error::refused(format_args!(
                    "the table's deletes were remembered under another key, order or --scd2, or in \
                     other types; go back to those, or forget them with: {set} --unset remember-deletes"
                )));
            }
            _ => Manifest::new(&rule),
        };
        manifest.kinds = kinds;
        manifest.period = period;

        let mut memory = Self {
            work,
            manifest,
            now: millis_after(work.plan.now, Duration::ZERO),
        };
        memory.note_added_columns();
        Ok(Some(memory))
    }

    /// When a fact that this run finds expires.
    pub fn expiry(&self) -> Millis {
        millis_after(self.work.plan.now, self.manifest.period)
    }

    fn note_added_columns(&mut self) {
        let expires = self.expiry();
        let manifest = &mut self.manifest;
        manifest
            .added_columns
            .retain(|added| added.expires > self.now);
        let merge = self.work.plan.merge().expect("only a merge remembers");
        if manifest.latest.is_empty() {
            return;
        }
        for field in &merge.added_columns.fields {
            manifest.added_columns.push(AddedColumn {
                name: field.name().clone(),
                after: manifest.latest.clone(),
                expires,
            });
        }
    }

    /// Where rows may lack values, each column that was added lately, with the last order values before that.
    pub fn added_columns(&self) -> Result<Vec<(ColumnId, Vec<u8>)>> {
        let mut columns = Vec::new();
        if self.work.plan.keeps_missing_columns() {
            for added in &self.manifest.added_columns {
                let column = self.work.stored.columns.find(&added.name);
                columns.extend(column.map(|column| (column, added.after.clone())));
            }
        }
        self.make_comparable(columns.iter_mut().map(|(_, after)| after))?;
        Ok(columns)
    }

    /// Gives the outline the remembered key changes that a row of its batch may precede.
    pub fn complete(&self, outline: &mut Outline) -> Result<()> {
        let mut last = self.manifest.last_key_change.clone();
        self.make_comparable([&mut last])?;
        if outline.least.is_empty() || last < outline.least {
            return Ok(());
        }
        let mut changes = Vec::new();
        let stored = self.manifest.key_changes.open(self.session())?;
        stored.for_each(|entry| {
            for fact in entry.facts(self.now) {
                if let What::MovedIn(new_key) = fact.what {
                    changes.push(KeyChange {
                        position: fact.at,
                        new_key,
                        is_remembered: true,
                    });
                }
            }
            Ok(())
        })?;
        self.make_comparable(changes.iter_mut().map(|change| &mut change.position))?;
        outline.add_remembered(changes.into_iter());
        Ok(())
    }

    fn session(&self) -> &'a Session {
        &self.work.stored.table.session
    }

    /// Looks the candidates' keys up, and the `others`, which count as of bucket 0. They are sorted first, so that no page is read twice.
    pub fn recall(&self, candidates: &Candidates, others: &[Digest]) -> Result<Recalled<'_>> {
        if self.manifest.keys.is_empty() {
            return Ok(Recalled::Nothing);
        }
        let runtime = self.work.stored.runtime();
        let lookups = candidates.bytes().div_ceil(LOOKUP_BYTES).clamp(1, 256);
        let wanted = RecordBuffer::new(runtime);
        let want = |key: Digest, bucket: u8, wanted: &mut ThreadBuffer<usize, u8>| {
            let mut record = [bucket; size_of::<Digest>() + 1];
            record[..key.len()].copy_from_slice(&key);
            wanted.push(usize::from(key[0]) * lookups / 256, record)
        };
        runtime.map(&candidates.buckets(), |&bucket| {
            let mut of_bucket = ThreadBuffer::new(&wanted);
            candidates.inspect(bucket, |candidate| {
                let key = Details::read(candidate.details).key;
                key.map_or(Ok(()), |key| want(key, bucket, &mut of_bucket))
            })?;
            of_bucket.flush()
        })?;
        let mut of_others = ThreadBuffer::new(&wanted);
        for &key in others {
            want(key, 0, &mut of_others)?;
        }
        of_others.flush()?;

        let stored = self.manifest.keys.open(self.session())?;
        let found = RecordBuffer::new(runtime);
        runtime.map(&wanted.keys(), |&lookup| {
            let mut records = wanted
                .take(lookup)
                .sorted::<{ size_of::<Digest>() + 1 }>()?;
            records.dedup();
            let split = |&[key @ .., bucket]: &[u8; 17]| (key, bucket);
            let (keys, buckets): (Vec<Digest>, Vec<u8>) = records.iter().map(split).unzip();
            let mut of_lookup = ThreadBuffer::new(&found);
            let mut bytes = Vec::new();
            stored.find(&keys, |index, entry| {
                bytes.clear();
                entry.write(&mut bytes);
                of_lookup.push(buckets[index], &bytes)
            })?;
            of_lookup.flush()
        })?;
        Ok(Recalled::Entries(self, found))
    }

    /// Adds to `entries` the facts that these keys have from now on.
    pub fn note(&self, mut keys: Vec<(Digest, Vec<Fact>)>, entries: &NewEntries) -> Result<()> {
        let facts = keys.iter_mut().flat_map(|(_, facts)| facts);
        self.make_portable(facts.flat_map(Fact::order_values))?;
        let mut bytes = Vec::new();
        for (key, facts) in &keys {
            Entry::write_new(key, facts, &mut bytes);
        }
        entries.add(&bytes)
    }

    /// What the run's commit changes, given the `entries` of all its keys.
    pub fn update(mut self, entries: NewEntries) -> Result<Update> {
        let outline = self.work.outline;
        let key_changes = NewEntries::new(self.work.stored.runtime());
        let new_changes = outline
            .key_changes
            .iter()
            .filter(|change| !change.is_remembered);
        let mut facts: Vec<Fact> = new_changes
            .map(|change| Fact {
                at: change.position.clone(),
                what: What::MovedIn(change.new_key),
                expires: self.expiry(),
            })
            .collect();
        if let Some(last) = facts.last() {
            self.manifest.last_key_change = self.later(&self.manifest.last_key_change, &last.at)?;
        }
        self.make_portable(facts.iter_mut().map(|fact| &mut fact.at))?;
        // A key may be moved into many times, so each change is an entry of its own.
        let mut bytes = Vec::new();
        for fact in facts.chunks(1) {
            let What::MovedIn(new_key) = &fact[0].what else {
                unreachable!("they are all key changes")
            };
            Entry::write_new(&digest(&[new_key, &fact[0].at]), fact, &mut bytes);
        }
        key_changes.add(&bytes)?;

        if self.work.plan.keeps_missing_columns() && !outline.greatest.is_empty() {
            self.manifest.latest = self.later(&self.manifest.latest, &outline.greatest)?;
        }
        let session = self.session();
        self.manifest
            .with(session, self.work.plan.now, entries, key_changes)
    }

    /// The portable form of the greater of two order values.
    fn later(&self, portable: &[u8], comparable: &[u8]) -> Result<Vec<u8>> {
        let mut later = portable.to_vec();
        self.make_comparable([&mut later])?;
        let order = &self.work.key.order;
        if later.is_empty() || order.compare(&later, comparable)?.ordering.is_lt() {
            later = comparable.to_vec();
        }
        self.make_portable([&mut later])?;
        Ok(later)
    }

    fn make_portable<'v>(&self, values: impl IntoIterator<Item = &'v mut Vec<u8>>) -> Result<()> {
        convert(values, |rows| {
            let portable = portable::encode(&self.work.key.order.decode(rows)?, rows.len())?;
            Ok(move |row, out: &mut Vec<u8>| out.extend_from_slice(portable.value(row)))
        })
    }

    fn make_comparable<'v>(&self, values: impl IntoIterator<Item = &'v mut Vec<u8>>) -> Result<()> {
        let order = &self.work.key.order;
        convert(values, |rows| {
            let columns = portable::decode(rows, order.types())?;
            let encoded = order.encode(&columns, |column, bad_value| {
                Error::refused(bad_value.reason).in_column(column)
            })?;
            Ok(move |row, out: &mut Vec<u8>| out.extend_from_slice(encoded.row(row)))
        })
    }
}

impl Recalled<'_> {
    /// The facts of the keys in these buckets.
    pub fn take(&self, buckets: &[u8]) -> Result<Facts> {
        let mut facts = Facts::new();
        let Self::Entries(memory, found) = self else {
            return Ok(facts);
        };
        for &bucket in buckets {
            for piece in found.take(bucket).pieces() {
                let piece = piece?;
                let entries = Entry::read_all(&piece);
                facts.extend(entries.map(|entry| (entry.key, entry.facts(memory.now))));
            }
        }
        memory.make_comparable(facts.values_mut().flatten().flat_map(Fact::order_values))?;
        Ok(facts)
    }
}

/// Converts order values all at once, but for empty ones. `prepare` gets them, and gives what writes each.
fn convert<'v, W: Fn(usize, &mut Vec<u8>)>(
    values: impl IntoIterator<Item = &'v mut Vec<u8>>,
    prepare: impl FnOnce(&[&[u8]]) -> Result<W>,
) -> Result<()> {
    let values = values.into_iter().filter(|value| !value.is_empty());
    let values: Vec<&mut Vec<u8>> = values.collect();
    if values.is_empty() {
        return Ok(());
    }
    let write = prepare(&values.iter().map(|value| &value[..]).collect::<Vec<_>>())?;
    for (row, value) in values.into_iter().enumerate() {
        value.clear();
        write(row, value);
    }
    Ok(())
}

/// Of the key's data columns and the order's. Refuses those whose values cannot be remembered.
fn kinds_of_columns(work: Work) -> Result<Vec<String>> {
    let Work { key, stored, .. } = work;
    let columns = stored.columns;
    if let Some(versions) = &key.versions
        && columns.partition_level(versions.start).is_some()
    {
        return Err(Error::refused(format_args!(
            "--remember-deletes cannot be used with --scd2 while versions start at the partition \
             column {}; partition by a column that --derive copies it to",
            columns[versions.start].name()
        )));
    }
    let of_key = key
        .columns
        .iter()
        .map(|&column| (column, columns[column].data_type()));
    let of_order = key.order.columns.iter().copied().zip(key.order.types());
    let kind = |(column, data_type): (ColumnId, _)| {
        let field = &columns[column];
        // A finer unit would change the numbers.
        if let Meaning::Duration(unit) = Meaning::of(field) {
            return Ok(format!("duration in {unit:?}"));
        }
        let kind = portable::kind_of(data_type).ok_or_else(|| {
            Error::refused(format_args!(
                "--remember-deletes cannot remember the nested column {}; use plain columns in the key and the order",
                field.name()
            ))
        })?;
        Ok(kind.to_owned())
    };
    of_key.chain(of_order).map(kind).collect()
}
