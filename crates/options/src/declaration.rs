//! How an option is declared, and what the command line and Python learn from that.

use std::sync::Arc;

use crate::syntax::{Slot, Switch, Syntax};

/// Declares a struct of options.
///
/// A field that is followed by `=> flag` is an option. Its name, with dashes, is the command's flag
/// and, as it is, the Python keyword and the pinned setting. Its doc comment is the flag's help. The [`Flag`] says how its
/// value is written, and which commands take it.
#[macro_export]
macro_rules! options {
    (
        $(#[$struct_attribute:meta])*
        $struct_visibility:vis struct $name:ident {
            $(
                $(#[$($attribute:tt)*])*
                $visibility:vis $field:ident: $type:ty $(=> $flag:expr)?,
            )*
        }
    ) => {
        $(#[$struct_attribute])*
        $struct_visibility struct $name {
            $(
                $(#[$($attribute)*])*
                $visibility $field: $type,
            )*
        }

        impl $crate::declaration::Options for $name {
            fn declarations() -> Vec<$crate::declaration::Declaration<Self>> {
                let mut declarations = Vec::new();
                $(
                    let _help = concat!($($crate::doc_text!($($attribute)*)),*);
                    $(declarations.push($flag.declare(
                        stringify!($field),
                        _help,
                        |options: &Self| &options.$field,
                        |options: &mut Self| &mut options.$field,
                    ));)?
                )*
                declarations
            }
        }
    };
}

/// The text of a doc comment, and nothing for any other attribute.
#[doc(hidden)]
#[macro_export]
macro_rules! doc_text {
    (doc = $text:literal) => {
        $text
    };
    ($($other:tt)*) => {
        ""
    };
}

/// A struct that [`options!`] declared.
pub trait Options: Sized {
    /// Its options, in the order of their fields.
    fn declarations() -> Vec<Declaration<Self>>;
}

/// The commands that work on a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    Merge,
    /// It takes all options of a merge too.
    Ingest,
    Set,
    Describe,
    Delete,
    Dedupe,
    Check,
    Compact,
    Index,
    History,
    Undo,
    Vacuum,
    Recover,
    Sql,
}

/// Options that stand under one heading in the help, and that the same commands take.
#[derive(Clone, Copy)]
pub struct Section {
    pub heading: &'static str,
    pub commands: &'static [Command],
    /// Whether `set` pins them. It also takes some that are only about its own run.
    pub can_be_pinned: bool,
}

impl Section {
    /// An option with a value, which the help calls `value_name`.
    pub fn flag<S: Syntax>(self, value_name: &'static str, syntax: S) -> Flag<S> {
        let usage = Usage {
            section: self,
            value_name: Some(value_name),
            spelling: None,
            excludes: None,
            is_required: false,
            is_global: false,
            allows_hyphen: false,
            is_remembered: false,
        };
        Flag { usage, syntax }
    }

    /// An option that is either given or not.
    pub fn switch(self) -> Flag<Switch> {
        let mut flag = self.flag("", Switch);
        flag.usage.value_name = None;
        flag
    }

    /// The same heading, for an option that other commands take.
    pub const fn of(self, commands: &'static [Command]) -> Self {
        Self { commands, ..self }
    }
}

/// How an option appears on a command line.
#[derive(Clone, Copy)]
pub struct Usage {
    pub section: Section,
    /// `None` for a switch.
    pub value_name: Option<&'static str>,
    /// The flag, where it is not the field's name.
    pub spelling: Option<&'static str>,
    /// An option that cannot be given with this one.
    pub excludes: Option<&'static str>,
    pub is_required: bool,
    /// It may also stand before the command's name.
    pub is_global: bool,
    /// Its value may start with `-`.
    pub allows_hyphen: bool,
    /// It is a part of the table's description, which every commit remembers, pinned or not.
    pub is_remembered: bool,
}

/// The part of a declaration that follows `=>`. Its methods set the fields of [`Usage`].
pub struct Flag<S> {
    usage: Usage,
    syntax: S,
}

impl<S: Syntax> Flag<S> {
    pub fn spelled(mut self, flag: &'static str) -> Self {
        self.usage.spelling = Some(flag);
        self
    }

    pub fn excluding(mut self, option: &'static str) -> Self {
        self.usage.excludes = Some(option);
        self
    }

    pub fn required(mut self) -> Self {
        self.usage.is_required = true;
        self
    }

    pub fn global(mut self) -> Self {
        self.usage.is_global = true;
        self
    }

    pub fn allowing_hyphen(mut self) -> Self {
        self.usage.allows_hyphen = true;
        self
    }

    pub fn remembered(mut self) -> Self {
        self.usage.is_remembered = true;
        self
    }

    /// Ties this flag to a field of the struct `T`. Only [`options!`] calls it.
    pub fn declare<T: 'static, F: Slot<S::Value> + 'static>(
        self,
        name: &'static str,
        doc_comment: &'static str,
        field: fn(&T) -> &F,
        field_mut: fn(&mut T) -> &mut F,
    ) -> Declaration<T> {
        let Self { usage, syntax } = self;
        let help = doc_comment.trim().trim_end_matches('.').replace('`', "");
        Declaration {
            name: name.trim_start_matches("r#"),
            help,
            usage,
            repeats: F::REPEATS,
            choices: syntax.choices(),
            python_type: syntax.python_type(),
            check: Arc::new(move |text| syntax.parse(text).map(drop)),
            json: Box::new(move |text| match syntax.parse(text) {
                Ok(value) => syntax.json(&value),
                Err(_) => text.into(),
            }),
            set: Box::new(move |options, text| {
                field_mut(options).put(syntax.parse(text)?);
                Ok(())
            }),
            get: Box::new(move |options| {
                let values = field(options).values();
                values.iter().map(|value| syntax.print(value)).collect()
            }),
        }
    }
}

/// Whether some text is a value of an option. The error says what was expected.
pub type Check = Arc<dyn Fn(&str) -> Result<(), String> + Send + Sync>;
type Setter<T> = Box<dyn Fn(&mut T, &str) -> Result<(), String>>;
type Getter<T> = Box<dyn Fn(&T) -> Vec<String>>;

/// One option of the struct `T`.
pub struct Declaration<T> {
    /// The field's name, which is also the Python keyword.
    pub name: &'static str,
    pub help: String,
    pub usage: Usage,
    /// Whether it may be given several times.
    pub repeats: bool,
    /// The words that it takes, or none if it takes other text.
    pub choices: Vec<&'static str>,
    pub python_type: String,
    pub check: Check,
    /// One of its values, as a report shows it.
    pub json: Box<dyn Fn(&str) -> serde_json::Value>,
    /// Gives the option one more value.
    pub set: Setter<T>,
    /// The option's values, as text that `set` takes.
    pub get: Getter<T>,
}

impl<T> Declaration<T> {
    /// The flag, without its leading dashes.
    pub fn flag(&self) -> String {
        self.usage.spelling.unwrap_or(self.name).replace('_', "-")
    }

    pub fn is_taken_by(&self, command: Command) -> bool {
        let commands = self.usage.section.commands;
        commands.contains(&command)
            || command == Command::Ingest && commands.contains(&Command::Merge)
    }
}
