//! The type of one column of a batch, from the table and from all the files that have the column.

use arrow::datatypes::{DataType, Field};
use keepone_base::{Error, Result};
use keepone_values::{Meaning, Zone, canonical_field, field_type_name, wider_field};

use crate::growth::{Allowed, Growth};
use crate::reader::{Observer, with_instants};
use crate::untyped::{Shape, without_null};

/// What a column of the batch is to the table.
#[derive(Clone, Copy)]
pub struct Role {
    pub is_key: bool,
    /// Whether its type comes from the table.
    pub is_stored: bool,
}

/// What the files say of one column.
pub struct Column {
    name: String,
    is_key: bool,
    typing: Typing,
}

enum Typing {
    /// The table's column, which ends all doubt.
    Fixed(Field),
    Growing {
        allowed: Allowed,
        /// The table's column, with room for the files that have types.
        declared: Field,
        /// What the values of the others ask for.
        growth: Growth,
    },
    New {
        /// What holds the values of the files that have types.
        declared: Field,
        /// What holds the values of the others.
        shape: Shape,
    },
}

impl Column {
    pub fn new(name: &str, known: Option<&Field>, is_key: bool, allowed: Option<Allowed>) -> Self {
        let new = |shape| Typing::New {
            declared: Field::new(name, DataType::Null, true),
            shape,
        };
        let typing = match (known, allowed) {
            (None, _) => new(Shape::new(is_key)),
            (Some(field), _) if field.data_type().is_null() => new(Shape::as_written()),
            (Some(field), None) => Typing::Fixed(field.clone()),
            (Some(field), Some(allowed)) => Typing::Growing {
                allowed,
                declared: field.clone(),
                growth: Growth::new(field, allowed),
            },
        };
        Self {
            name: name.to_owned(),
            is_key,
            typing,
        }
    }

    pub fn observer(&mut self) -> Option<&mut dyn Observer> {
        match &mut self.typing {
            Typing::Fixed(_) => None,
            Typing::Growing { growth, .. } => Some(growth),
            Typing::New { shape, .. } => Some(shape),
        }
    }

    /// What infers its type, if the table does not give one.
    pub fn shape(&mut self) -> Option<&mut Shape> {
        match &mut self.typing {
            Typing::New { shape, .. } => Some(shape),
            _ => None,
        }
    }

    /// Takes in the type that a file gives the column.
    pub fn declare(&mut self, file: &str, own: &Field, zone: Zone) -> Result<()> {
        let refusal = |fault: String| {
            let message = format!(
                "{file}: column {} is of type {}, {fault}",
                self.name,
                field_type_name(own)
            );
            Error::refused(message).in_column(&self.name)
        };
        match &mut self.typing {
            Typing::Fixed(_) => {}
            Typing::Growing {
                allowed, declared, ..
            } => {
                if let Some(own) = canonical_field(own) {
                    *declared = allowed.grow_column(declared, &own, self.is_key);
                }
            }
            Typing::New { declared, .. } => {
                let own = canonical_field(own).ok_or_else(|| {
                    refusal("which no table stores: convert or remove it".to_owned())
                })?;
                let own = with_instants(own, zone);
                *declared = wider_field(declared, &own).ok_or_else(|| {
                    refusal(format!(
                        "but {} in an earlier file: give it one type in all",
                        field_type_name(declared)
                    ))
                })?;
            }
        }
        Ok(())
    }

    pub fn field(&self, zone: Zone) -> Field {
        let field = match &self.typing {
            Typing::Fixed(field) => field.clone(),
            Typing::Growing {
                allowed,
                declared,
                growth,
            } => allowed.grow(declared, &growth.field()),
            Typing::New { declared, shape } => {
                let inferred = with_instants(Field::new(&self.name, shape.data_type(), true), zone);
                let may_be_text = Meaning::of(declared) == Meaning::Plain
                    && !declared.data_type().is_nested()
                    && *declared.data_type() != DataType::Binary;
                // Text such as `007` would not survive as a number.
                if may_be_text && *inferred.data_type() == DataType::Utf8 {
                    inferred
                } else {
                    without_null(
                        wider_field(declared, &inferred)
                            .as_ref()
                            .unwrap_or(declared),
                    )
                }
            }
        };
        Meaning::of(&field).given_to(Field::new(&self.name, field.data_type().clone(), true))
    }

    /// Whether neither the table nor any file has said anything of its type.
    pub fn is_untyped(&self) -> bool {
        match &self.typing {
            Typing::New { declared, shape } => {
                declared.data_type().is_null() && shape.data_type().is_null()
            }
            _ => false,
        }
    }

    pub fn role(&self) -> Role {
        Role {
            is_key: self.is_key,
            is_stored: !matches!(self.typing, Typing::New { .. }),
        }
    }
}
