//! A file's columns: the tree that engines see, and the leaves that are stored.

mod build;
mod leaf;
mod meaning;
mod retype;

use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Fields, SchemaRef};
use keepone_format::MAX_LEAVES;
use keepone_values::Meaning;

use build::Habits;
pub use leaf::{Annotation, Leaf};
pub use meaning::has_annotation;
pub use retype::with_fields;

use crate::fault::{Fault, Outcome, damaged, ensure, unsupported};
use crate::metadata::Origin;
use crate::metadata::ids::{converted, element, file, logical, repetition};
use crate::thrift::Record;

/// Levels are held in a byte each, and the code that follows the tree is recursive.
const MAX_DEPTH: usize = 100;
/// Room for the groups around the most leaves.
const MAX_ELEMENTS: u64 = 5 * MAX_LEAVES as u64;
/// Each node repeats the names of the groups above it.
const MAX_PATH_BYTES: usize = 32 << 20;

pub struct Schema {
    pub arrow: SchemaRef,
    pub columns: Vec<Node>,
    pub leaves: Vec<Leaf>,
}

pub struct Node {
    pub field: FieldRef,
    /// The definition level from which this node is not NULL.
    pub def: u8,
    pub leaves: Range<usize>,
    /// Its place in the footer's list of schema elements, with its descendants.
    pub elements: Range<usize>,
    pub shape: Shape,
}

pub enum Shape {
    Leaf,
    Struct(Vec<Node>),
    /// A list or a map. Its items exist from one definition level higher, and repeat at `rep`.
    List {
        item: Box<Node>,
        rep: u8,
    },
}

impl Schema {
    /// Refuses a footer with too many columns, before anything is spent on them.
    pub fn check_size(footer: &Record) -> Outcome<()> {
        if footer.list_len(file::SCHEMA) > MAX_ELEMENTS {
            return Err(too_many_columns());
        }
        Ok(())
    }

    pub fn parse(
        elements: Vec<Record>,
        column_orders: &[Record],
        origin: &Origin,
    ) -> Outcome<Self> {
        let mut elements = elements.into_iter().enumerate();
        let root = Element::take(&mut elements, 0)?;
        ensure(elements.next().is_none(), "its schema has surplus columns")?;
        let mut builder = Builder {
            leaves: Vec::new(),
            path_bytes: 0,
            column_orders,
            origin,
        };
        let columns = builder.children(&root, &Place::default())?;
        let arrow = Arc::new(arrow::datatypes::Schema::new(fields(&columns)));
        Ok(Self {
            arrow,
            columns,
            leaves: builder.leaves,
        })
    }
}

fn too_many_columns() -> Fault {
    unsupported(format_args!(
        "it has more than {MAX_LEAVES} columns, counting the fields of structs; store such data as a map or a list"
    ))
}

impl Node {
    /// Names, types and meanings, as text that is the same in every run.
    pub fn outline(&self) -> String {
        let content = match &self.shape {
            Shape::Leaf => self.field.data_type().to_string(),
            Shape::Struct(children) => children.iter().map(Self::outline).collect(),
            Shape::List { item, .. } => format!("repeated {}", item.outline()),
        };
        let meaning = Meaning::of(&self.field);
        format!("{:?} {} {meaning} ({content})", self.field.name(), self.def)
    }
}

/// The fields of a struct, the item of a list or the entries of a map.
pub fn children_of(data_type: &DataType) -> &[FieldRef] {
    use DataType::*;
    match data_type {
        Struct(fields) => fields,
        List(child)
        | LargeList(child)
        | ListView(child)
        | LargeListView(child)
        | FixedSizeList(child, _)
        | Map(child, _) => std::slice::from_ref(child),
        _ => &[],
    }
}

fn fields(nodes: &[Node]) -> Fields {
    nodes.iter().map(|node| node.field.clone()).collect()
}

/// A schema element, with its children.
struct Element {
    name: String,
    record: Record,
    children: Vec<Element>,
    /// Its place in the footer's list, with its descendants.
    range: Range<usize>,
}

impl Element {
    fn take(records: &mut impl Iterator<Item = (usize, Record)>, depth: usize) -> Outcome<Self> {
        if depth > MAX_DEPTH {
            return Err(unsupported(format_args!(
                "its columns nest more than {MAX_DEPTH} deep"
            )));
        }
        let (index, record) = records
            .next()
            .ok_or_else(|| damaged("its schema ends too soon"))?;
        let name = record
            .binary(element::NAME)
            .and_then(|name| str::from_utf8(name).ok());
        let name = name
            .ok_or_else(|| damaged("a column's name is not text"))?
            .to_owned();
        let count = record.int(element::NUM_CHILDREN).unwrap_or(0);
        let children: Vec<Self> = (0..count)
            .map(|_| Self::take(records, depth + 1))
            .collect::<Outcome<_>>()?;
        let end = children.last().map_or(index + 1, |last| last.range.end);
        Ok(Self {
            range: index..end,
            name,
            record,
            children,
        })
    }

    fn has(&self, id: i16, value: i32) -> bool {
        self.record.int(id) == Some(value.into())
    }

    fn is_repeated(&self) -> bool {
        self.has(element::REPETITION, repetition::REPEATED)
    }

    fn is(&self, logical: i16, converted: &[i32]) -> bool {
        self.record
            .record(element::LOGICAL_TYPE)
            .is_some_and(|union| union.variant() == Some(logical))
            || converted
                .iter()
                .any(|&converted| self.has(element::CONVERTED_TYPE, converted))
    }
}

/// Where an element is in the tree, itself included.
#[derive(Clone, Default)]
struct Place {
    path: Vec<String>,
    def: u8,
    rep: u8,
}

impl Place {
    fn enter(&self, element: &Element) -> Self {
        let may_be_absent =
            element.is_repeated() || element.has(element::REPETITION, repetition::OPTIONAL);
        Self {
            path: self.path.iter().chain([&element.name]).cloned().collect(),
            def: self.def + u8::from(may_be_absent),
            rep: self.rep + u8::from(element.is_repeated()),
        }
    }
}

struct Builder<'a> {
    leaves: Vec<Leaf>,
    path_bytes: usize,
    column_orders: &'a [Record],
    origin: &'a Origin,
}

impl Builder<'_> {
    fn children(&mut self, group: &Element, place: &Place) -> Outcome<Vec<Node>> {
        group
            .children
            .iter()
            .map(|child| self.node(child, &child.name, place))
            .collect()
    }

    fn node(&mut self, element: &Element, name: &str, parent: &Place) -> Outcome<Node> {
        let place = parent.enter(element);
        self.path_bytes += place.path.iter().map(String::len).sum::<usize>();
        if self.path_bytes > MAX_PATH_BYTES {
            return Err(unsupported(format_args!(
                "the full names of its columns take more than {} MiB",
                MAX_PATH_BYTES >> 20
            )));
        }
        if element.is_repeated() {
            let item = self.content(element, "item", false, &place)?;
            return Ok(list(
                element,
                name,
                false,
                DataType::List(item.field.clone()),
                item,
                &place,
            ));
        }
        self.content(element, name, place.def > parent.def, &place)
    }

    /// One occurrence of an element, whatever its repetition.
    fn content(
        &mut self,
        element: &Element,
        name: &str,
        nullable: bool,
        place: &Place,
    ) -> Outcome<Node> {
        match &element.children[..] {
            [] => self.leaf(element, name, nullable, place),
            [repeated]
                if repeated.is_repeated() && element.is(logical::LIST, &[converted::LIST]) =>
            {
                self.list(element, repeated, name, nullable, &place.enter(repeated))
            }
            [entries]
                if entries.is_repeated()
                    && element.is(logical::MAP, &[converted::MAP, converted::MAP_KEY_VALUE]) =>
            {
                self.map(element, entries, name, nullable, &place.enter(entries))
            }
            _ => Ok(structure(
                element,
                name,
                nullable,
                self.children(element, place)?,
                place,
            )),
        }
    }

    fn leaf(
        &mut self,
        element: &Element,
        name: &str,
        nullable: bool,
        place: &Place,
    ) -> Outcome<Node> {
        let index = self.leaves.len();
        if index == MAX_LEAVES {
            return Err(too_many_columns());
        }
        let order = self.column_orders.get(index).and_then(Record::variant);
        let leaf = Leaf::parse(&element.record, place, order, self.origin)?;
        let field = Field::new(name, leaf.data_type.clone(), nullable);
        let field = Arc::new(meaning::of_leaf(&leaf, &element.record, self.origin).given_to(field));
        self.leaves.push(leaf);
        Ok(Node {
            field,
            def: place.def,
            leaves: index..index + 1,
            elements: element.range.clone(),
            shape: Shape::Leaf,
        })
    }

    /// In the older two-level form, the repeated element is the item itself.
    fn list(
        &mut self,
        outer: &Element,
        repeated: &Element,
        name: &str,
        nullable: bool,
        at: &Place,
    ) -> Outcome<Node> {
        let named_as_item =
            repeated.name == "array" || repeated.name == format!("{}_tuple", outer.name);
        let item = match &repeated.children[..] {
            [item] if !item.is_repeated() && !named_as_item => self.node(item, "item", at)?,
            _ => self.content(repeated, "item", false, at)?,
        };
        Ok(list(
            outer,
            name,
            nullable,
            DataType::List(item.field.clone()),
            item,
            at,
        ))
    }

    fn map(
        &mut self,
        outer: &Element,
        entries: &Element,
        name: &str,
        nullable: bool,
        at: &Place,
    ) -> Outcome<Node> {
        let [key, value] = &entries.children[..] else {
            return self.list(outer, entries, name, nullable, at);
        };
        let mut key = self.node(key, "key", at)?;
        key.field = Arc::new(key.field.as_ref().clone().with_nullable(false));
        let entries = structure(
            entries,
            "entries",
            false,
            vec![key, self.node(value, "value", at)?],
            at,
        );
        Ok(list(
            outer,
            name,
            nullable,
            DataType::Map(entries.field.clone(), false),
            entries,
            at,
        ))
    }
}

/// `children` is not empty.
fn structure(
    group: &Element,
    name: &str,
    nullable: bool,
    children: Vec<Node>,
    place: &Place,
) -> Node {
    let field = Field::new(name, DataType::Struct(fields(&children)), nullable);
    let field = Arc::new(meaning::of_group(&group.record).given_to(field));
    let leaves = children[0].leaves.start..children[children.len() - 1].leaves.end;
    Node {
        field,
        def: place.def,
        leaves,
        elements: group.range.clone(),
        shape: Shape::Struct(children),
    }
}

fn list(
    outer: &Element,
    name: &str,
    nullable: bool,
    data_type: DataType,
    item: Node,
    repeated: &Place,
) -> Node {
    Node {
        field: Arc::new(Field::new(name, data_type, nullable)),
        def: repeated.def - 1,
        leaves: item.leaves.clone(),
        elements: outer.range.clone(),
        shape: Shape::List {
            item: Box::new(item),
            rep: repeated.rep,
        },
    }
}
