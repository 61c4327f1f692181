//! A crate's source, with every path resolved.

use std::fmt::Display;
use std::fs;
use std::path::Path;

use super::parse::{Files, Located, Module, Modules, Segments, parse};
use super::resolve::{Resolver, Target};

pub struct Source {
    pub files: Files,
    pub modules: Modules,
    references: Vec<(Segments, Located<Target>)>,
}

/// A use of a name by a module below the crate's root.
pub struct Reference<'a> {
    pub from: &'a Segments,
    pub module: &'a Module,
    pub line: usize,
    pub target: &'a Target,
}

impl Source {
    pub fn new(files: Files) -> Self {
        let modules = parse(&files);
        let (mut resolver, mut references) = (Resolver::new(&modules), Vec::new());
        for (name, module) in modules.iter().filter(|(name, _)| !name.is_empty()) {
            for Located { line, value: path } in &module.paths {
                let targets = resolver.resolve(name, path).into_iter();
                // A lone word that names no item of ours is a variable, a keyword or part of the prelude.
                let targets =
                    targets.filter(|target| path.len() > 1 || target.top().is_some() && !target.item.is_empty());
                references.extend(targets.map(|value| (name.clone(), Located { line: *line, value })));
            }
        }
        Self { files, modules, references }
    }

    pub fn references(&self) -> impl Iterator<Item = Reference<'_>> {
        self.references.iter().map(|(from, Located { line, value })| Reference {
            from,
            module: &self.modules[from],
            line: *line,
            target: value,
        })
    }

    /// Each module but the root, with the name of its top module.
    pub fn modules(&self) -> impl Iterator<Item = (&str, &Module)> {
        self.modules.iter().filter_map(|(name, module)| Some((name.first()?.as_str(), module)))
    }

    /// The files that a top module is made of: those in its folder, and those that it includes from elsewhere.
    pub fn files_of(&self, top: &str) -> impl Iterator<Item = (&Path, &str)> {
        let modules = self.modules().filter(|(name, _)| *name == top);
        let included: Vec<_> = modules.flat_map(|(_, module)| &module.included_files).map(|file| &file.value).collect();
        let files = self.files.iter().filter(move |(path, _)| top_of(path) == top || included.contains(path));
        files.map(|(path, text)| (path.as_path(), text.as_str()))
    }

    /// A module's string literals, and the text of the files other than Rust that it includes.
    pub fn strings<'a>(&'a self, module: &'a Module) -> impl Iterator<Item = (usize, &'a str)> {
        let included = module.included_files.iter().filter(|file| !is_rust(&file.value));
        let included = included.filter_map(|file| Some((file.line, self.files.get(&file.value)?.as_str())));
        module.strings.iter().map(|string| (string.line, string.value.as_str())).chain(included)
    }
}

impl Reference<'_> {
    pub fn fault(&self, what: impl Display) -> String {
        fault(&self.module.file, self.line, what)
    }
}

pub fn fault(file: &Path, line: usize, what: impl Display) -> String {
    format!("{}:{line} {what}", file.display())
}

pub fn is_rust(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension == "rs")
}

/// The top module in whose folder a file is.
pub fn top_of(file: &Path) -> &str {
    file.iter().next().unwrap().to_str().unwrap().trim_end_matches(".rs")
}

/// Every text file in and below a folder of the project.
pub fn read_folder(name: &str) -> Files {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join(name);
    let (mut files, mut folders) = (Files::new(), vec![root.clone()]);
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                folders.push(path);
            } else if let Ok(text) = String::from_utf8(fs::read(&path).unwrap()) {
                files.insert(path.strip_prefix(&root).unwrap().to_owned(), text);
            }
        }
    }
    files
}
