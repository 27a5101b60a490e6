//! Whether a test file failed to load only because planned code does not exist yet.
//!
//! Tests are written before their code, so such a failure counts as the test failing first, while a
//! broken test does not. Each loader and compiler has a fixed wording or code for something that is
//! missing, and any other error counts as broken. A wrong guess is caught later, when the same
//! tests must load and pass with only the code changed.

use std::path::{Path, PathBuf};

use checkrein_shell::fs::normalize;
use checkrein_shell::text::listed;

use crate::text::extension;

const SCRIPT_EXTENSIONS: &str = "js jsx ts tsx mjs cjs mts cts vue svelte json";
/// rustc's codes for an import, a name, a member or an argument that is not there.
const RUST_CODES: &str =
    "E0026 E0061 E0405 E0412 E0422 E0425 E0432 E0433 E0531 E0532 E0560 E0576 E0583 E0599 E0609";

/// What stands before a module's name in the errors of node, jest, vitest, bun and TypeScript.
const BEFORE_SCRIPT: [&str; 8] = [
    "Cannot find module '",
    "Cannot find package '",
    "Failed to resolve import \"",
    "Failed to load url ",
    "Could not locate module ",
    "The requested module '",
    "not found in module '",
    "Module '\"",
];
const BEFORE_PYTHON: [&str; 3] = [
    "ModuleNotFoundError: No module named '",
    "ImportError: cannot import name '",
    "AttributeError: module '",
];

/// The production files that a plan names.
pub struct PlannedCode<'a> {
    /// The files that the plan names one by one.
    pub files: Vec<&'a str>,
    /// Whether the plan covers a path, by its name, its folder or a pattern.
    pub covers: &'a dyn Fn(&str) -> bool,
    pub exists: &'a dyn Fn(&str) -> bool,
}

#[derive(Debug, PartialEq, Eq)]
enum LoadError {
    Script(String),
    /// A dotted name.
    Python(String),
    GoPackage(String),
    /// A name that a compiler could not find, and the extension of its language.
    Name(String, &'static str),
    Other,
}

/// The modules and names that are missing, if all are planned and nothing else is wrong. The paths
/// in `message` are from the project's root.
pub fn planned_and_missing(
    message: &str,
    test_file: &str,
    planned: &PlannedCode,
) -> Option<Vec<String>> {
    let mut missing = Vec::new();
    for error in message.lines().filter_map(load_error) {
        let name = match error {
            LoadError::Script(module) if planned.has_script(&module, test_file) => module,
            LoadError::Python(module) if planned.has_python(&module, test_file) => module,
            LoadError::GoPackage(package) if planned.has_go_package(&package) => package,
            LoadError::Name(name, language) if planned.has_language(language, test_file) => name,
            _ => return None,
        };
        if !missing.contains(&name) {
            missing.push(name);
        }
    }
    (!missing.is_empty()).then_some(missing)
}

/// The word that follows `start` in a line.
fn after<'a>(line: &'a str, start: &str) -> Option<&'a str> {
    line.split_once(start)?
        .1
        .split(['\'', '"', ' ', ';', '`'])
        .next()
}

fn load_error(line: &str) -> Option<LoadError> {
    if let Some(module) = BEFORE_SCRIPT.iter().find_map(|start| after(line, start)) {
        return Some(LoadError::Script(module.into()));
    }
    if let Some(name) = BEFORE_PYTHON.iter().find_map(|start| after(line, start)) {
        return Some(LoadError::Python(
            match (after(line, "' from '"), after(line, "' has no attribute '")) {
                (Some(module), _) => format!("{module}.{name}"),
                (_, Some(member)) => format!("{name}.{member}"),
                _ => name.into(),
            },
        ));
    }
    if let Some(code) = line
        .strip_prefix("error[")
        .and_then(|rest| rest.split(']').next())
    {
        let name = line.split('`').nth(1).unwrap_or("an argument");
        return Some(if listed(RUST_CODES, code) {
            LoadError::Name(name.into(), "rs")
        } else {
            LoadError::Other
        });
    }
    // `go vet` prints the compiler's errors after its own name.
    if let Some((place, message)) = line.trim_start_matches("vet: ").split_once(": ")
        && place.contains(".go:")
        && !line.starts_with([' ', '\t'])
    {
        return go_error(message);
    }
    let is_rusts = line.starts_with("error: ")
        && !line.starts_with("error: could not compile")
        && !line.starts_with("error: aborting");
    (is_rusts || line.contains("SyntaxError") || line.contains("error TS"))
        .then_some(LoadError::Other)
}

fn go_error(message: &str) -> Option<LoadError> {
    let mut package = after(message, "no required module provides package ");
    if package.is_none() && message.contains(" is not in std") {
        package = after(message, "package ");
    }
    let name = [
        "undefined: ",
        "has no field or method ",
        "unknown field ",
        "arguments in call to ",
    ]
    .iter()
    .find_map(|start| after(message, start));
    Some(match (package, name) {
        _ if message == "too many errors" => return None,
        (Some(package), _) => LoadError::GoPackage(package.into()),
        (_, Some(name)) => LoadError::Name(name.trim_end_matches(')').into(), "go"),
        _ => LoadError::Other,
    })
}

/// `src/tax/index.ts` is the module `src/tax`.
fn module_of(file: &str) -> &str {
    let has_extension = listed(SCRIPT_EXTENSIONS, extension(file)) || extension(file) == "py";
    let stem = match file.rsplit_once('.') {
        Some((stem, _)) if has_extension => stem,
        _ => file,
    };
    stem.trim_end_matches("/index")
        .trim_end_matches("/__init__")
}

/// Where the code for a test may be: in each folder above it, or in that folder's `src`.
fn source_folders(test_file: &str) -> impl Iterator<Item = PathBuf> {
    let above = Path::new(test_file).ancestors().skip(1);
    above.flat_map(|folder| [folder.to_owned(), folder.join("src")])
}

impl PlannedCode<'_> {
    fn has_script(&self, module: &str, test_file: &str) -> bool {
        let folder = Path::new(test_file).parent().unwrap_or(Path::new(""));
        let is_covered = |path: &str| {
            SCRIPT_EXTENSIONS.split(' ').any(|ending| {
                ["", "/index"]
                    .iter()
                    .any(|index| (self.covers)(&format!("{}{index}.{ending}", module_of(path))))
            })
        };
        if module.starts_with('.') {
            return is_covered(
                normalize(&Path::new("/").join(folder).join(module))
                    .to_string_lossy()
                    .trim_start_matches('/'),
            );
        }
        // After an alias such as `@/` comes the end of a path in the project. Any other first
        // segment may be a package's name.
        let tail = module
            .split_once('/')
            .filter(|(alias, _)| listed("@ ~ # $lib", alias))
            .map(|(_, tail)| tail);
        let ends_with = |tail: &str| {
            self.files
                .iter()
                .any(|file| Path::new(module_of(file)).ends_with(module_of(tail)))
        };
        let has_parent = |path: &str| {
            path.rsplit_once('/')
                .is_some_and(|(parent, _)| (self.exists)(parent))
        };
        tail.is_some_and(ends_with)
            || (module.contains('/') && ends_with(module))
            || (has_parent(module) && is_covered(module))
    }

    fn has_python(&self, dotted: &str, test_file: &str) -> bool {
        let path = dotted.replace('.', "/");
        // The last name may be a member of the module before it.
        let parent = path.rsplit_once('/').map(|(parent, _)| parent);
        let is_spelt = |module: &str| {
            self.files.iter().any(|file| {
                extension(file) == "py"
                    && format!("/{}/", module_of(file)).contains(&format!("/{module}/"))
            })
        };
        let is_planned_file = |module: &str| {
            self.files
                .iter()
                .any(|file| extension(file) == "py" && Path::new(module_of(file)).ends_with(module))
        };
        if is_spelt(&path) || parent.is_some_and(is_planned_file) {
            return true;
        }
        // A folder in the plan would cover any name at all, even a misspelt one, so the parent
        // module must already exist.
        let Some(parent) = parent else { return false };
        source_folders(test_file).any(|start| {
            let parent = start.join(parent).to_string_lossy().into_owned();
            let in_module = format!("{parent}.py");
            ((self.exists)(&parent)
                && (self.covers)(&format!("{}.py", start.join(&path).display())))
                || ((self.exists)(&in_module) && (self.covers)(&in_module))
        })
    }

    fn has_go_package(&self, package: &str) -> bool {
        self.files
            .iter()
            .filter(|file| extension(file) == "go")
            .filter_map(|file| Path::new(file).parent()?.file_name())
            .any(|folder| Path::new(package).ends_with(folder))
    }

    /// Whether the plan has any file in this language. A compiler does not say which file should
    /// have held a name, so no closer check is possible.
    fn has_language(&self, language: &str, test_file: &str) -> bool {
        let is_covered = |folder: PathBuf| {
            (self.covers)(&folder.join(format!("any.{language}")).to_string_lossy())
        };
        self.files.iter().any(|file| extension(file) == language)
            || source_folders(test_file).any(is_covered)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn missing(plan: &str, message: &str) -> Option<String> {
        let planned = PlannedCode {
            files: Vec::from_iter((!plan.ends_with('/')).then_some(plan)),
            covers: &|path| Path::new(path).starts_with(plan),
            exists: &|path| listed("src src/shop", path),
        };
        planned_and_missing(message, "tests/tax.test", &planned).map(|names| names.join(" "))
    }

    #[test]
    #[rustfmt::skip]
    fn planned_code_that_is_missing_is_named() {
        for (plan, message, name) in [
            ("src/tax.ts", "Cannot find module '../src/tax' from 'tests/tax.test.js'", "../src/tax"),
            ("src/tax.ts", "Failed to resolve import \"@/tax.js\" from \"a\"", "@/tax.js"),
            ("src/", "Error [ERR_MODULE_NOT_FOUND]: Cannot find module 'src/tax.mjs' imported from a", "src/tax.mjs"),
            ("src/", "SyntaxError: The requested module '../src/a.js' does not provide an export named 'b'", "../src/a.js"),
            ("src/shop/tax.py", "E   ModuleNotFoundError: No module named 'shop'", "shop"),
            ("src/", "E   ImportError: cannot import name 'tax' from 'shop' (src/shop/__init__.py)", "shop.tax"),
            ("tax/rate.go", "# m/c\nc/c_test.go:2:20: no required module provides package m/tax; to add it:", "m/tax"),
            ("b/b.go", "b/b_test.go:4:27: undefined: Tax\nb/b_test.go:5:1: too many errors", "Tax"),
            ("src/", "error[E0425]: cannot find function `tax` in crate `c`\nerror: could not compile `c`", "tax"),
        ] {
            assert_eq!(missing(plan, message).as_deref(), Some(name), "{message}");
        }
    }

    #[test]
    #[rustfmt::skip]
    fn any_other_failure_to_load_is_not() {
        for (plan, message) in [
            ("src/tax.ts", "Cannot find module '../src/other' from 'tests/tax.test.js'"),
            ("src/tax.ts", "Cannot find module 'tax' from 'tests/tax.test.js'"),
            ("src/", "Cannot find module 'lodash/fp' from 'tests/tax.test.js'"),
            ("src/", "SyntaxError: Unexpected end of input"),
            ("src/", "npm error code ENOTFOUND"),
            ("src/", "E   ModuleNotFoundError: No module named 'requests'"),
            ("src/", "E   ImportError: cannot import name 'nope' from 'json'"),
            ("b/b.go", "b/b_test.go:4:27: undefined: Tax\nb/b_test.go:2:1: \"os\" imported and not used"),
            ("src/", "error[E0425]: cannot find function `tax`\nerror: expected `;`, found `}`"),
            ("src/tax.ts", "error[E0425]: cannot find function `tax`"),
        ] {
            assert_eq!(missing(plan, message), None, "{message}");
        }
    }
}
