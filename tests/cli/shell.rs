//! A scratch folder in which to run keepone. Tables are CSV or text, which a test can read at a glance.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

pub struct Shell(TempDir);

impl Shell {
    /// With these files, by path.
    pub fn with(files: &[(&str, &str)]) -> Self {
        let shell = Self(TempDir::new().unwrap());
        files
            .iter()
            .for_each(|(path, content)| shell.write(path, content));
        shell
    }

    pub fn with_examples() -> Self {
        Self::with(&[
            (
                "examples/monday.csv",
                include_str!("../../examples/monday.csv"),
            ),
            (
                "examples/tuesday.csv",
                include_str!("../../examples/tuesday.csv"),
            ),
            (
                "examples/changes.jsonl",
                include_str!("../../examples/changes.jsonl"),
            ),
            (
                "examples/debezium/0.json",
                include_str!("../../examples/debezium/0.json"),
            ),
            (
                "examples/debezium/1.json",
                include_str!("../../examples/debezium/1.json"),
            ),
        ])
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    pub fn write(&self, path: &str, content: &str) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content).unwrap();
    }

    /// `arguments` are split and unquoted by a real shell.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new("sh");
        command
            .arg("-c")
            .arg(format!("exec \"$0\" {arguments}"))
            .arg(env!("CARGO_BIN_EXE_keepone"))
            .current_dir(self.0.path());
        command
    }

    pub fn exits(&self, code: i32, arguments: &str) -> Output {
        let output = self.command(arguments).output().unwrap();
        assert_eq!(
            output.status.code(),
            Some(code),
            "{arguments}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        output
    }

    pub fn says(&self, code: i32, arguments: &str) -> String {
        String::from_utf8(self.exits(code, arguments).stdout).unwrap()
    }

    pub fn run(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.says(0, &format!("{arguments} --json"))).unwrap()
    }

    /// The run must exit 2, change nothing, and mention all of `words`.
    pub fn refuses(&self, arguments: &str, words: &[&str]) {
        let before = self.files("");
        let message = String::from_utf8(self.exits(2, arguments).stderr).unwrap();
        assert!(
            words.iter().all(|word| message.contains(word)),
            "{arguments}: expected {words:?} in: {message}"
        );
        assert_eq!(self.files(""), before);
    }

    /// The message of a run that must be refused.
    pub fn refusal(&self, arguments: &str) -> String {
        String::from_utf8(self.exits(2, arguments).stderr).unwrap()
    }

    /// What a run that must succeed writes to standard error.
    pub fn remarks(&self, arguments: &str) -> String {
        String::from_utf8(self.exits(0, arguments).stderr).unwrap()
    }

    /// The rows of the table `t`, of any format, as the sorted lines of a CSV file. keepone reads them.
    pub fn rows(&self) -> Vec<String> {
        let copy = TempDir::new().unwrap();
        let table = copy.path().join("t");
        self.run(&format!(
            "merge {} t --whole-row --format csv",
            table.display()
        ));
        let file = fs::read_dir(table)
            .unwrap()
            .map(|entry| entry.unwrap().path());
        let mut files = file.filter(|path| path.extension().is_some_and(|end| end == "csv"));
        let text = fs::read_to_string(files.next().unwrap()).unwrap();
        let mut rows: Vec<String> = text.lines().skip(1).map(str::to_owned).collect();
        rows.sort();
        rows
    }

    /// Every file below a folder, hidden ones too.
    pub fn files(&self, folder: &str) -> BTreeMap<String, Vec<u8>> {
        fn walk(top: &Path, folder: &Path, found: &mut BTreeMap<String, Vec<u8>>) {
            for path in fs::read_dir(folder)
                .unwrap()
                .map(|entry| entry.unwrap().path())
            {
                match path.is_dir() {
                    true => walk(top, &path, found),
                    false => {
                        _ = found.insert(
                            path.strip_prefix(top).unwrap().display().to_string(),
                            fs::read(&path).unwrap(),
                        )
                    }
                }
            }
        }
        let mut found = BTreeMap::new();
        walk(&self.path(folder), &self.path(folder), &mut found);
        found
    }

    /// The lines of the text table `t`, each behind its folder, sorted.
    pub fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (path, bytes) in self
            .files("t")
            .into_iter()
            .filter(|(path, _)| path.split('/').all(|name| !name.starts_with(['_', '.'])))
        {
            let folder = path
                .rsplit_once('/')
                .map_or(String::new(), |(folder, _)| format!("{folder}:"));
            lines.extend(
                String::from_utf8(bytes)
                    .unwrap()
                    .lines()
                    .map(|line| format!("{folder}{line}")),
            );
        }
        lines.sort();
        lines
    }
}

/// Describes the table `t` of most tests.
pub const TEXT: &str = "--format text --delimiter , --schema 'id int, note string'";

/// What a message advises after `words`, up to its end.
pub fn advice_after(message: &str, words: &str) -> String {
    let (_, advice) = message.split_once(words).expect(message);
    advice.trim().to_owned()
}
