//! Finding and reading `hive-site.xml`, as Hadoop reads its files of settings.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use keepone_base::{Error, Result};
use roxmltree::{Document, Node, ParsingOptions};

/// Each variable that names a folder of settings, and the way from there. The first with the file wins.
const FOLDERS: [(&str, &str); 5] = [
    ("HIVE_CONF_DIR", ""),
    ("HIVE_HOME", "conf"),
    ("SPARK_CONF_DIR", ""),
    ("SPARK_HOME", "conf"),
    ("HADOOP_CONF_DIR", ""),
];
const HADOOP_FOLDERS: [(&str, &str); 2] = [("HADOOP_CONF_DIR", ""), ("HADOOP_HOME", "etc/hadoop")];

/// How deep includes and `${...}` may nest. Deeper ones go round in a circle.
const DEEPEST: usize = 20;

pub type Properties = BTreeMap<String, String>;

/// The machine's settings for a metastore's clients.
#[derive(Default)]
pub struct Site {
    /// `None` where there is no such file.
    pub path: Option<PathBuf>,
    pub properties: Properties,
}

impl Site {
    /// Reads `hive-site.xml`, over Hadoop's `core-site.xml`.
    pub fn find() -> Result<Self> {
        let Some(path) = first_file(&FOLDERS, "hive-site.xml") else {
            return Ok(Self::default());
        };
        let mut properties = Properties::new();
        if let Some(core) = first_file(&HADOOP_FOLDERS, "core-site.xml") {
            read(&core, 0, &mut properties)?;
        }
        read(&path, 0, &mut properties)?;
        Ok(Self {
            path: Some(path),
            properties,
        })
    }
}

/// Replaces each `${name}` by that property, and each `${env.NAME}` by that variable. Others stay.
pub fn expand(value: &str, properties: &Properties) -> String {
    let mut value = value.to_owned();
    for _ in 0..DEEPEST {
        let Some((before, rest)) = value.split_once("${") else {
            break;
        };
        let Some((name, after)) = rest.split_once('}') else {
            break;
        };
        let replacement = match name.strip_prefix("env.").or(name.strip_prefix("env:")) {
            Some(variable) => std::env::var(variable).ok(),
            None => properties.get(name).cloned(),
        };
        let Some(replacement) = replacement else {
            break;
        };
        value = format!("{before}{replacement}{after}");
    }
    value
}

fn first_file(folders: &[(&str, &str)], name: &str) -> Option<PathBuf> {
    folders.iter().find_map(|(variable, below)| {
        let folder = std::env::var_os(variable).filter(|folder| !folder.is_empty())?;
        Some(Path::new(&folder).join(below).join(name)).filter(|path| path.exists())
    })
}

/// Adds a file's properties. Of two with one name, the later wins.
fn read(path: &Path, depth: usize, properties: &mut Properties) -> Result<()> {
    if depth > DEEPEST {
        return Err(unreadable(path, "it includes itself"));
    }
    let bytes = std::fs::read(path).map_err(|cause| unreadable(path, cause))?;
    // The settings that matter are ASCII, whatever encoding the comments have.
    let text = String::from_utf8_lossy(&bytes);
    let options = ParsingOptions {
        allow_dtd: true,
        ..ParsingOptions::default()
    };
    let document =
        Document::parse_with_options(&text, options).map_err(|cause| unreadable(path, cause))?;

    for node in document.descendants() {
        if node.has_tag_name("property") {
            if let (Some(name), Some(value)) = (text_of(node, "name"), text_of(node, "value")) {
                properties.insert(name, value);
            }
        } else if node.has_tag_name("include")
            && let Some(href) = node.attribute("href")
        {
            let href = href.strip_prefix("file:").unwrap_or(href);
            let included = path.parent().unwrap_or(path).join(href);
            let has_fallback = node.children().any(|child| child.has_tag_name("fallback"));
            if included.exists() || !has_fallback {
                read(&included, depth + 1, properties)?;
            }
        }
    }
    Ok(())
}

/// A property's name or value: an element, or in the short form an attribute.
fn text_of(property: Node, part: &str) -> Option<String> {
    let Some(element) = property.children().find(|child| child.has_tag_name(part)) else {
        return property.attribute(part).map(str::to_owned);
    };
    let texts = element.children().filter(Node::is_text);
    let text: String = texts.filter_map(|node| node.text()).collect();
    Some(text.trim().to_owned())
}

fn unreadable(path: &Path, cause: impl Display) -> Error {
    Error::refused(format_args!("cannot read {}: {cause}", path.display())).in_file(path.display())
}
