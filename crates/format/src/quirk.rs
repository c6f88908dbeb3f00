//! Ways of storing a column that keepone reads through, and that some other readers do not.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Quirk {
    /// It, or a field in it, has the id that a table format gave it.
    FieldId,
    /// A Parquet list of three levels, under the names that Hive and early Spark gave them.
    LegacyList,
    /// A Parquet list of fewer levels, or a list or map under names that no engine gives them.
    IrregularNesting,
    /// An annotation that keepone passes over, or reads as a plainer type.
    UnusualType,
    /// The footer tells Arrow's readers to take it as a Polars enum, a list of a fixed length or a `date64`.
    ArrowOnlyType,
    /// The footer tells Arrow's readers to show its instants in a zone other than UTC.
    NamedZone,
    /// Days before 1582 are counted in the Julian calendar.
    HybridCalendar,
    /// A pandas range index, which only the footer describes.
    NotStored,
    /// ORC's `_col0`, `_col1` and so on.
    Positional,
    /// ORC's `char(n)`.
    Padded,
}
