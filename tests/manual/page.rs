//! A page of the manual, as the examples in it. docs/architecture.md says how they are marked.

use std::fs;
use std::path::{Path, PathBuf};

pub fn root() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
}

pub struct Page {
    pub name: String,
    pub examples: Vec<Example>,
}

pub struct Example {
    pub line: usize,
    pub kind: Kind,
    pub text: String,
}

#[derive(PartialEq)]
pub enum Kind {
    Commands,
    /// Commands that need root or other machines, or that are test suites themselves.
    DryCommands,
    /// A file for later commands.
    File(String),
    /// Part of what the last commands printed.
    Output {
        ignores_digits: bool,
    },
}

impl Page {
    /// The README and everything in docs/.
    pub fn all() -> Vec<Self> {
        let files = fs::read_dir(root().join("docs")).unwrap();
        let paths = files.map(|file| Path::new("docs").join(file.unwrap().file_name()));
        let pages = paths.filter(|path| path.extension().is_some_and(|it| it == "md"));
        pages.chain([PathBuf::from("README.md")]).map(|path| Self::read(&path)).collect()
    }

    fn read(path: &Path) -> Self {
        let (name, text) = (path.display().to_string(), fs::read_to_string(root().join(path)));
        let (text, mut examples) = (text.unwrap(), Vec::new());
        let mut lines = text.lines().zip(1..);
        while let Some((opening, line)) = lines.next() {
            let (marks, closing) = match opening.trim().strip_prefix("```") {
                Some(marks) => (marks, "```"),
                None if opening == "<!-- test" => ("sh", "-->"),
                None => continue,
            };
            let kind = match marks.split_once(' ').map_or(marks, |(_, mark)| mark) {
                "sh" => Kind::Commands,
                "dry" => Kind::DryCommands,
                "output" => Kind::Output { ignores_digits: false },
                "output-like" => Kind::Output { ignores_digits: true },
                mark => match mark.strip_prefix("file=") {
                    Some(file) => Kind::File(file.to_owned()),
                    None => panic!("{name}:{line}: mark this example as docs/architecture.md says"),
                },
            };
            let inside = lines.by_ref().map(|(text, _)| text).take_while(|it| it.trim() != closing);
            examples.push(Example { line, kind, text: inside.flat_map(|it| [it, "\n"]).collect() });
        }
        Self { name, examples }
    }

    /// Whether commands that are run hold `word`.
    pub fn uses(&self, word: &str) -> bool {
        self.examples.iter().any(|it| it.kind == Kind::Commands && it.text.contains(word))
    }
}
