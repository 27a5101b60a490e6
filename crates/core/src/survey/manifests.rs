//! Reads a folder's manifests, and offers the usual commands of the tools that they name.

use checkrein_shell::text::base_name;
use serde_json::Value;

use crate::rules::test_command::{argument, javascript, jvm, python, ruby, rust};
use crate::survey::commands::Candidate;
use crate::survey::kinds::{Purpose, Stack, purpose_of_task};
use crate::survey::{Project, fields, inside, workspace};

pub const NAMES: &str = "package.json Cargo.toml go.mod pyproject.toml setup.py manage.py pom.xml \
    build.gradle build.gradle.kts Gemfile composer.json";

#[derive(Default)]
pub struct Manifests {
    /// Languages and main tools.
    pub stack: Vec<String>,
    pub build: Vec<String>,
    pub publish: Vec<String>,
    pub candidates: Vec<Candidate>,
}

struct Reader<'a> {
    project: Project<'a>,
    folder: &'a str,
    found: Manifests,
}

pub fn read(project: Project, folder: &str) -> Manifests {
    let mut reader = Reader {
        project,
        folder,
        found: Manifests::default(),
    };
    reader.javascript();
    reader.rust();
    reader.go();
    reader.python();
    reader.jvm();
    reader.ruby();
    reader.dotnet();
    reader.php();
    reader.found
}

/// What `npm init` leaves behind is no test command, and a check must change nothing.
fn is_unfit(script: &Value) -> bool {
    mentions(script, &["no test specified", "--fix", "--write"])
}

fn mentions(script: &Value, signs: &[&str]) -> bool {
    let text = script.to_string();
    signs.iter().any(|sign| text.contains(sign))
}

impl Reader<'_> {
    fn first(&self, names: &str) -> Option<String> {
        self.project.first_in(self.folder, names)
    }

    fn language(&mut self, name: &str, build: Option<&str>, publish: Option<&str>) {
        self.found.stack.push(name.into());
        self.found.build.extend(build.map(str::to_owned));
        self.found.publish.extend(publish.map(str::to_owned));
    }

    fn offer(&mut self, source: &str, stack: Stack, purpose: Purpose, command: &str) {
        self.found.candidates.push(Candidate {
            stack,
            purpose,
            command: command.into(),
            source: source.into(),
        });
    }

    /// Offers the scripts of a manifest that test or lint. `launcher` is the command that runs one.
    fn scripts(&mut self, source: &str, stack: Stack, launcher: &str) {
        for (name, script) in fields(self.project.json(source).get("scripts")) {
            let Some(purpose) = purpose_of_task(name) else {
                continue;
            };
            if is_unfit(script)
                || (purpose != Purpose::Test && self.starts_unfit_script(name, script))
            {
                continue;
            }
            self.offer(source, stack, purpose, &format!("{launcher} {name}"));
        }
    }

    /// Whether a script at the root starts those of the same name in the workspace's packages, and
    /// one of those is unfit.
    fn starts_unfit_script(&self, name: &str, script: &Value) -> bool {
        if !self.folder.is_empty()
            || !mentions(script, &["--filter", "turbo", " -r ", "--workspaces"])
        {
            return false;
        }
        workspace::members(self.project).iter().any(|member| {
            let manifest = self.project.json(&inside(&member.folder, "package.json"));
            let own = manifest
                .get("scripts")
                .and_then(|scripts| scripts.get(name));
            own.is_some_and(is_unfit)
        })
    }

    fn javascript(&mut self) {
        let Some(source) = self.first("package.json") else {
            return;
        };
        let manifest = self.project.json(&source);
        let folder = self.project.path(self.folder);
        let folders = folder
            .ancestors()
            .take_while(|above| above.starts_with(self.project.root));
        let manager = javascript::package_manager(self.project.disk, folders);
        let language = if self.first("tsconfig.json").is_some() {
            "TypeScript"
        } else {
            "JavaScript"
        };
        let build = manifest
            .pointer("/scripts/build")
            .map(|_| format!("{manager} run build"));
        self.language(
            language,
            build.as_deref(),
            Some(&format!("{manager} publish")),
        );
        self.found.publish.push("npm publish".into());
        self.scripts(&source, Stack::JavaScript, &format!("{manager} run"));

        self.found.stack.push(manager.into());
        for package in "next react vue svelte express vitest jest @playwright/test".split(' ') {
            let is_in = |table: &str| {
                manifest
                    .get(table)
                    .and_then(|table| table.get(package))
                    .is_some()
            };
            if is_in("dependencies") || is_in("devDependencies") {
                self.found.stack.push(package.into());
            }
        }
    }

    fn rust(&mut self) {
        let Some(source) = self.first("Cargo.toml") else {
            return;
        };
        let is_workspace = self
            .project
            .toml(&source)
            .pointer("/workspace/members")
            .is_some();
        let all = if is_workspace { " --workspace" } else { "" };
        let runner = rust::runner(
            self.project.disk,
            self.project.root,
            &self.project.path(self.folder),
        );
        self.language("Rust", Some("cargo build"), Some("cargo publish"));
        self.offer(
            &source,
            Stack::Rust,
            Purpose::Lint,
            &format!("cargo clippy{all} --all-targets"),
        );
        self.offer(
            &source,
            Stack::Rust,
            Purpose::Test,
            &format!("{runner}{all}"),
        );
    }

    fn go(&mut self) {
        let Some(source) = self.first("go.mod") else {
            return;
        };
        let lint = match self.first(".golangci.yml .golangci.yaml .golangci.toml") {
            Some(_) => "golangci-lint run",
            None => "go vet ./...",
        };
        self.language("Go", Some("go build ./..."), None);
        self.offer(&source, Stack::Go, Purpose::Lint, lint);
        self.offer(&source, Stack::Go, Purpose::Test, "go test ./...");
    }

    fn python(&mut self) {
        let Some(source) =
            self.first("pyproject.toml setup.py setup.cfg pytest.ini requirements.txt manage.py")
        else {
            return;
        };
        let Project { disk, root, .. } = self.project;
        let folder = self.project.path(self.folder);
        let manifest = self.project.toml(&inside(self.folder, "pyproject.toml"));
        let manager = python::manager(disk, &folder).or_else(|| python::manager(disk, root));
        let (publish, lint) = match manager {
            Some(manager) => (
                format!("{manager} publish"),
                format!("{manager} run ruff check"),
            ),
            None => ("twine upload".into(), "ruff check".into()),
        };
        self.language("Python", None, Some(&publish));
        // This manifest only gathers packages, which have commands of their own.
        if manifest.get("project").is_none() && manifest.pointer("/tool/uv/workspace").is_some() {
            return;
        }
        if manifest.pointer("/tool/ruff").is_some() || self.first("ruff.toml .ruff.toml").is_some()
        {
            self.offer(&source, Stack::Python, Purpose::Lint, &lint);
        }
        let test = python::django(disk, root, &folder)
            .unwrap_or_else(|| python::pytest(disk, root, &folder));
        self.offer(&source, Stack::Python, Purpose::Test, &test);
    }

    fn jvm(&mut self) {
        let Some(source) =
            self.first("pom.xml build.gradle build.gradle.kts settings.gradle settings.gradle.kts")
        else {
            return;
        };
        let is_maven = source.ends_with("pom.xml");
        let program = jvm::program(self.project.disk, &self.project.path(self.folder), is_maven);
        let is_kotlin = self
            .project
            .below(self.folder)
            .any(|path| path.ends_with(".kt"));
        let publish = format!(
            "{} {}",
            base_name(program),
            if is_maven { "deploy" } else { "publish" }
        );
        self.language(
            if is_kotlin { "Kotlin" } else { "Java" },
            None,
            Some(&publish),
        );
        self.offer(
            &source,
            Stack::Jvm,
            Purpose::Test,
            &format!("{program} test"),
        );
    }

    fn ruby(&mut self) {
        let Some(source) = self.first("Gemfile") else {
            return;
        };
        self.language("Ruby", None, Some("gem push"));
        if self.first(".rubocop.yml").is_some() && self.project.text(&source).contains("rubocop") {
            self.offer(&source, Stack::Ruby, Purpose::Lint, "bundle exec rubocop");
        }
        if let Some(test) = ruby::suite(self.project.disk, &self.project.path(self.folder)) {
            self.offer(&source, Stack::Ruby, Purpose::Test, test);
        }
    }

    fn dotnet(&mut self) {
        let files = || self.project.below(self.folder);
        let solution = files().find(|path| {
            !path.contains('/') && (path.ends_with(".sln") || path.ends_with(".slnx"))
        });
        let is_tests = |path: &&str| path.ends_with("proj") && base_name(path).contains("Test");
        let chosen = match solution {
            Some(solution) => vec![solution],
            None => files().filter(is_tests).take(5).collect(),
        };
        let Some(first) = chosen.first() else { return };
        self.language(".NET", None, Some("dotnet nuget push"));
        let commands: Vec<_> = chosen
            .iter()
            .map(|path| format!("dotnet test {}", argument(path)))
            .collect();
        let source = inside(self.folder, first);
        self.offer(
            &source,
            Stack::DotNet,
            Purpose::Test,
            &commands.join(" && "),
        );
    }

    fn php(&mut self) {
        let Some(source) = self.first("composer.json") else {
            return;
        };
        self.language("PHP", None, None);
        self.scripts(&source, Stack::Php, "composer");
        if self.project.text(&source).contains("phpunit/phpunit")
            || self.first("phpunit.xml phpunit.xml.dist").is_some()
        {
            self.offer(&source, Stack::Php, Purpose::Test, "vendor/bin/phpunit");
        }
    }
}
