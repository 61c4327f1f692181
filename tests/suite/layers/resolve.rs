//! Follows a path through imports and re-exports to where its name is defined.

use super::parse::{Modules, Segments};

/// What a path names.
#[derive(Clone, PartialEq)]
pub struct Target {
    /// The defining module, or `None` for another crate.
    pub module: Option<Segments>,
    /// The rest of the path, such as `Scope::Admin` or `sqlx::query`. It is empty for the module itself.
    pub item: Segments,
}

pub struct Resolver<'a> {
    modules: &'a Modules,
    /// The lookups under way. Imports and globs may lead in a circle.
    pending: Vec<(Segments, String)>,
}

impl Target {
    fn of_module(module: &[String]) -> Self {
        Self { module: Some(module.to_vec()), item: Vec::new() }
    }

    pub fn as_module(&self) -> Option<&Segments> {
        self.module.as_ref().filter(|_| self.item.is_empty())
    }

    /// The top module that defines the target.
    pub fn top(&self) -> Option<&str> {
        self.module.as_ref()?.first().map(String::as_str)
    }
}

impl<'a> Resolver<'a> {
    pub fn new(modules: &'a Modules) -> Self {
        Self { modules, pending: Vec::new() }
    }

    /// There may be several targets, as a module and a function can have one name.
    pub fn resolve(&mut self, from: &[String], path: &[String]) -> Vec<Target> {
        let mut targets = if path[0] == "crate" { vec![Target::of_module(&[])] } else { self.look_up(from, &path[0]) };
        if targets.is_empty() {
            return vec![Target { module: None, item: path.to_vec() }];
        }
        for name in &path[1..] {
            let module = targets.iter().find_map(Target::as_module).cloned();
            match module.as_ref().map(|module| self.look_up(module, name)) {
                // Something that a macro defines.
                Some(found) if found.is_empty() => targets = vec![Target { module, item: vec![name.clone()] }],
                Some(found) => targets = found,
                None => targets.iter_mut().for_each(|target| target.item.push(name.clone())),
            }
        }
        targets
    }

    fn look_up(&mut self, within: &[String], name: &str) -> Vec<Target> {
        match name {
            "self" => return vec![Target::of_module(within)],
            "super" => return vec![Target::of_module(&within[..within.len() - 1])],
            _ => {}
        }
        let (module, mut found) = (&self.modules[within], Vec::new());
        let child = [within, &[name.to_owned()]].concat();
        if self.modules.contains_key(&child) {
            found.push(Target::of_module(&child));
        }
        if module.definitions.contains(name) {
            found.push(Target { module: Some(within.to_vec()), item: vec![name.to_owned()] });
        }
        let lookup = (within.to_vec(), name.to_owned());
        if self.pending.contains(&lookup) {
            return found;
        }
        self.pending.push(lookup);
        for path in module.imports.get(name).into_iter().flatten() {
            found.extend(self.resolve(within, path));
        }
        if found.is_empty() {
            for glob in &module.globs {
                for source in self.resolve(within, glob).iter().filter_map(Target::as_module) {
                    found.extend(self.look_up(source, name));
                }
            }
        }
        self.pending.pop();
        found
    }
}
