//! Reads the module tree, and notes what each module defines, imports and mentions.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use proc_macro2::{Span, TokenStream, TokenTree};
use syn::ext::IdentExt;
use syn::visit::{self, Visit};
use syn::{Attribute, Expr, Ident, Item, Lit, LitStr, Member, Meta, Type, UseTree};

/// The text of each file, by its path from `src`.
pub type Files = BTreeMap<PathBuf, String>;
/// The parts of a path such as `a::b::C`.
pub type Segments = Vec<String>;
/// Each module by its path from the crate's root.
pub type Modules = BTreeMap<Segments, Module>;

pub struct Located<T> {
    pub line: usize,
    pub value: T,
}

#[derive(Default)]
pub struct Module {
    pub file: PathBuf,
    pub definitions: BTreeSet<String>,
    /// What each imported name stands for. An import inside a function counts for the whole module.
    pub imports: BTreeMap<String, Vec<Segments>>,
    pub globs: Vec<Segments>,
    /// Every path, as it is written.
    pub paths: Vec<Located<Segments>>,
    /// The types of inherent `impl` blocks.
    pub extended_types: Vec<Located<Segments>>,
    /// The files that `#[path]` and the `include` macros bring in.
    pub included_files: Vec<Located<PathBuf>>,
    /// The names of the fields that are read, and of the methods that are called.
    pub members: Vec<Located<String>>,
    pub strings: Vec<Located<String>>,
    pub has_handler: bool,
}

pub fn parse(files: &Files) -> Modules {
    let mut modules = Modules::new();
    Reader::new(files, &mut modules, Vec::new(), "lib.rs".into(), PathBuf::new()).read_file();
    modules
}

struct Reader<'a> {
    files: &'a Files,
    modules: &'a mut Modules,
    name: Segments,
    /// Where the files of the module's children are.
    folder: PathBuf,
    is_inline: bool,
    module: Module,
}

fn located<T>(span: Span, value: T) -> Located<T> {
    Located { line: span.start().line, value }
}

fn name_of(ident: &Ident) -> String {
    ident.unraw().to_string()
}

fn segments_of(path: &syn::Path) -> Segments {
    path.segments.iter().map(|segment| name_of(&segment.ident)).collect()
}

/// Joins two paths, and takes out each `..`.
fn join(folder: &Path, relative: &str) -> PathBuf {
    let mut path = PathBuf::from("src");
    for component in folder.join(relative).components() {
        match component {
            Component::ParentDir => drop(path.pop()),
            Component::Normal(name) => path.push(name),
            _ => {}
        }
    }
    path.strip_prefix("src").map_or_else(|_| Path::new("..").join(&path), Path::to_owned)
}

fn path_attribute(attributes: &[Attribute]) -> Option<String> {
    let attribute = attributes.iter().find(|attribute| attribute.path().is_ident("path"))?;
    let Expr::Lit(value) = &attribute.meta.require_name_value().ok()?.value else { return None };
    if let Lit::Str(text) = &value.lit { Some(text.value()) } else { None }
}

/// Whether these punctuation marks come right before `tokens[end]`.
fn follows(tokens: &[TokenTree], end: usize, marks: &str) -> bool {
    let is_mark = |(token, mark): (&TokenTree, char)| matches!(token, TokenTree::Punct(it) if it.as_char() == mark);
    end >= marks.len() && end <= tokens.len() && tokens[end - marks.len()..end].iter().zip(marks.chars()).all(is_mark)
}

impl<'a> Reader<'a> {
    fn new(files: &'a Files, modules: &'a mut Modules, name: Segments, file: PathBuf, folder: PathBuf) -> Self {
        Self { files, modules, name, folder, is_inline: false, module: Module { file, ..Module::default() } }
    }

    fn read_file(self) {
        let file = &self.module.file;
        let text = self.files.get(file).unwrap_or_else(|| panic!("{} is not in src", file.display()));
        let syntax = syn::parse_file(text).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
        self.read_items(&syntax.items);
    }

    fn read_items(mut self, items: &[Item]) {
        for item in items {
            self.define(item);
            self.visit_item(item);
        }
        self.modules.insert(self.name, self.module);
    }

    fn define(&mut self, item: &Item) {
        let name = match item {
            Item::Const(item) => Some(&item.ident),
            Item::Enum(item) => Some(&item.ident),
            Item::Fn(item) => Some(&item.sig.ident),
            Item::Macro(item) => item.ident.as_ref(),
            Item::Static(item) => Some(&item.ident),
            Item::Struct(item) => Some(&item.ident),
            Item::Trait(item) => Some(&item.ident),
            Item::Type(item) => Some(&item.ident),
            _ => None,
        };
        self.module.definitions.extend(name.map(name_of));
    }

    fn import(&mut self, tree: &UseTree, mut path: Segments) {
        let (last, alias) = match tree {
            UseTree::Path(step) => {
                path.push(name_of(&step.ident));
                return self.import(&step.tree, path);
            }
            UseTree::Group(group) => return group.items.iter().for_each(|item| self.import(item, path.clone())),
            UseTree::Glob(glob) => {
                self.module.globs.push(path.clone());
                return self.module.paths.push(located(glob.star_token.span, path));
            }
            UseTree::Name(name) => (&name.ident, None),
            UseTree::Rename(rename) => (&rename.ident, Some(name_of(&rename.rename))),
        };
        if last != "self" || path.is_empty() {
            path.push(name_of(last));
        }
        let name = alias.unwrap_or_else(|| path[path.len() - 1].clone());
        self.module.imports.entry(name).or_default().push(path.clone());
        self.module.paths.push(located(last.span(), path));
    }

    /// Reads the arguments of a macro or an attribute, which need not be Rust that `syn` can parse.
    fn read_tokens(&mut self, stream: TokenStream, is_attribute: bool) {
        let tokens: Vec<TokenTree> = stream.into_iter().collect();
        let mut path = Segments::new();
        for (index, token) in tokens.iter().enumerate() {
            match token {
                TokenTree::Group(group) => self.read_tokens(group.stream(), is_attribute),
                TokenTree::Ident(ident) if follows(&tokens, index, ".") && !follows(&tokens, index, "..") => {
                    self.module.members.push(located(ident.span(), name_of(ident)));
                }
                TokenTree::Ident(ident) => {
                    let rest = &tokens[index + 1..];
                    if ident == "use" {
                        self.read_use(rest);
                    } else if let [TokenTree::Punct(_), TokenTree::Group(arguments), ..] = rest {
                        self.read_include(ident, arguments.stream());
                    }
                    path.push(name_of(ident));
                    if !(follows(rest, 2, "::") && matches!(rest.get(2), Some(TokenTree::Ident(_)))) {
                        self.module.paths.push(located(ident.span(), std::mem::take(&mut path)));
                    }
                }
                TokenTree::Literal(literal) => match Lit::new(literal.clone()) {
                    // Such as `#[serde(with = "crate::a::b")]`.
                    Lit::Str(text) if is_attribute => text.parse().iter().for_each(|path| self.visit_path(path)),
                    Lit::Str(text) => self.visit_lit_str(&text),
                    _ => {}
                },
                TokenTree::Punct(_) => {}
            }
        }
    }

    /// Reads the tokens that follow a `use` inside a macro.
    fn read_use(&mut self, tokens: &[TokenTree]) {
        let is_mark = |token: &TokenTree, mark| matches!(token, TokenTree::Punct(it) if it.as_char() == mark);
        let tree = tokens.iter().take_while(|token| !is_mark(token, ';')).filter(|token| !is_mark(token, '$'));
        if let Ok(tree) = syn::parse2(tree.cloned().collect()) {
            self.import(&tree, Segments::new());
        }
    }

    fn read_include(&mut self, name: &Ident, arguments: TokenStream) {
        if ["include", "include_str", "include_bytes"].iter().any(|include| name == include) {
            let file = &self.module.file;
            let path: LitStr = syn::parse2(arguments).unwrap_or_else(|_| {
                panic!("{}: give `{name}!` a plain path, so that it can be checked", file.display())
            });
            self.module.included_files.push(located(name.span(), join(file.parent().unwrap(), &path.value())));
        }
    }

    fn read_member(&mut self, member: &Member) {
        if let Member::Named(name) = member {
            self.module.members.push(located(name.span(), name_of(name)));
        }
    }
}

impl Visit<'_> for Reader<'_> {
    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        let (child, given_path) = (name_of(&item.ident), path_attribute(&item.attrs));
        let name = [&self.name[..], std::slice::from_ref(&child)].concat();
        let base = if self.is_inline { &self.folder } else { self.module.file.parent().unwrap() };
        let given_path = given_path.map(|path| join(base, &path));
        self.module.included_files.extend(given_path.clone().map(|path| located(item.ident.span(), path)));
        let folder = self.folder.join(child);
        if let Some((_, items)) = &item.content {
            let (file, folder) = (self.module.file.clone(), given_path.unwrap_or(folder));
            return Reader { is_inline: true, ..Reader::new(self.files, self.modules, name, file, folder) }
                .read_items(items);
        }
        let (file, folder) = match given_path {
            Some(file) => (file.clone(), file.parent().unwrap().to_owned()),
            None if self.files.contains_key(&folder.join("mod.rs")) => (folder.join("mod.rs"), folder),
            None => (folder.with_extension("rs"), folder),
        };
        Reader::new(self.files, self.modules, name, file, folder).read_file();
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.import(&item.tree, Segments::new());
    }

    fn visit_item_impl(&mut self, item: &syn::ItemImpl) {
        if let (None, Type::Path(extended)) = (&item.trait_, &*item.self_ty) {
            self.module.extended_types.push(located(item.impl_token.span, segments_of(&extended.path)));
        }
        visit::visit_item_impl(self, item);
    }

    /// `pub(in a::b)` imports nothing.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        self.module.paths.push(located(path.segments[0].ident.span(), segments_of(path)));
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_path(&call.path);
        self.read_include(&call.path.segments.last().unwrap().ident, call.tokens.clone());
        self.read_tokens(call.tokens.clone(), false);
    }

    fn visit_attribute(&mut self, attribute: &Attribute) {
        self.module.has_handler |= segments_of(attribute.path()) == ["utoipa", "path"];
        match &attribute.meta {
            Meta::List(list) => {
                self.visit_path(&list.path);
                self.read_tokens(list.tokens.clone(), true);
            }
            // A doc comment is no string of the code.
            Meta::NameValue(pair) if matches!(pair.value, Expr::Lit(_)) => {}
            meta => self.visit_meta(meta),
        }
    }

    /// A handler outside the OpenAPI document is known by the `Call` that it takes by value.
    fn visit_pat_type(&mut self, argument: &syn::PatType) {
        self.module.has_handler |= matches!(&*argument.ty, Type::Path(kind) if kind.path.is_ident("Call"));
        visit::visit_pat_type(self, argument);
    }

    fn visit_expr_field(&mut self, field: &syn::ExprField) {
        self.read_member(&field.member);
        visit::visit_expr_field(self, field);
    }

    fn visit_expr_method_call(&mut self, call: &syn::ExprMethodCall) {
        self.module.members.push(located(call.method.span(), name_of(&call.method)));
        visit::visit_expr_method_call(self, call);
    }

    fn visit_field_pat(&mut self, field: &syn::FieldPat) {
        self.read_member(&field.member);
        visit::visit_field_pat(self, field);
    }

    fn visit_lit_str(&mut self, text: &LitStr) {
        self.module.strings.push(located(text.span(), text.value()));
    }
}
