//! Red, green and the base, under each real test runner.

use crate::support::ticket::CLEAN;
use crate::support::{Output, Repo, SOURCE, has};

/// A project with `add`, which is tested and right, and `tax`, which a ticket brings.
struct Project {
    files: &'static [(&'static str, &'static str)],
    /// What a person runs once, in the checkout.
    install: &'static str,
    /// Holds `a + b`.
    old_code: &'static str,
    /// Holds one test that passes, and one that always fails.
    old_tests: &'static str,
    /// A test that passes, to be added to `old_tests`.
    idle_test: &'static str,
    new_code: (&'static str, &'static str),
    new_test: (&'static str, &'static str),
    /// How the evidence names the new test.
    new_name: &'static str,
}

/// Certificates and registries are the developer's own.
pub fn environment() -> String {
    let is_wanted = |name: &str| {
        name.starts_with("PIP_")
            || name.starts_with("UV_")
            || name.starts_with("SSL_CERT")
            || name.to_lowercase().ends_with("_proxy")
    };
    let own = std::env::vars()
        .filter(|(name, _)| is_wanted(name))
        .map(|(name, value)| format!("export {name}={}\n", shlex::try_quote(&value).unwrap()));
    own.collect::<String>()
        + &format!(
            "export UV_CACHE_DIR={SOURCE}/target/uv-cache GOCACHE={SOURCE}/target/go-cache GOTOOLCHAIN=local PYTHONDONTWRITEBYTECODE=1 TOOLS={SOURCE}/tests/tools\n"
        )
}

fn verify(repo: &Repo) -> Output {
    repo.agent_runs_hidden(&format!("{}checkrein verify", environment()))
        .0
}

fn proves_red_green_and_the_base(project: &Project) {
    let ignored = (
        ".gitignore",
        ".venv\nnode_modules\ntarget\n*.egg-info\n.pytest_cache\n",
    );
    let repo = Repo::with(&[project.files, &[ignored]].concat());
    repo.ok(&format!(
        "{}{}\ncheckrein init --tickets",
        environment(),
        project.install
    ));
    repo.write(
        ".ai/policy.toml",
        &repo.read(".ai/policy.toml").replace(
            "setup = [\"npm install\"]",
            "setup = 'ln -s $TOOLS/node_modules'",
        ),
    );
    repo.ok("git add -A; git commit -qm init; checkrein start T-1 --light --title Tax");
    let (code, test) = (project.new_code.0, project.new_test.0);
    repo.write("specs/T-1/plan.md", &format!("## Goal\nTax.\n## Prior art\nNone\n## Files\n- {code} (new)\n- {}\n## Steps\n1. Edit.\n", project.old_code));
    repo.advance_to("tests");
    let digest = || repo.ok("find .venv -type f -exec cksum {} + 2>/dev/null | sort | cksum");
    let before = digest();

    let old_tests = repo.read(project.old_tests);
    repo.agent_writes(
        project.old_tests,
        &format!("{old_tests}{}", project.idle_test),
    );
    verify(&repo).is(1, &["No new test failed"]);
    repo.agent_writes(project.old_tests, &old_tests);
    repo.agent_writes(
        test,
        &format!("{}\nthis is ? no program;", project.new_test.1),
    );
    verify(&repo).is(1, &["does not load"]);
    repo.agent_writes(test, project.new_test.1);
    verify(&repo).is(0, &["only for want of planned code"]);

    repo.agent_writes(code, &project.new_code.1.replace("20", "19"));
    let old_code = repo.read(project.old_code)
        + if code.ends_with(".rs") {
            "pub mod tax;\n"
        } else {
            ""
        };
    repo.agent_writes(project.old_code, &old_code);
    verify(&repo).is(1, &["Verification failed."]);
    repo.sh("checkrein pr --dry-run").is(0, &[project.new_name]);
    repo.agent_writes(code, project.new_code.1);
    repo.agent_writes(project.old_code, &old_code.replace("a + b", "a - b"));
    verify(&repo).is(1, &["Verification failed."]);
    repo.agent_writes(project.old_code, &old_code);
    assert!(
        !verify(&repo)
            .is(1, &["only as it does on the base branch"])
            .text()
            .contains("making a clean copy"),
        "the base's results are kept"
    );
    repo.ok("checkrein decide dismiss base --reason Known");
    verify(&repo).is(0, &["but for what a person has accepted"]);
    repo.reports("code-reviewer", CLEAN).is_silent();
    has(
        &repo.sh("checkrein pr --dry-run").text(),
        &[
            "Did not load before the code was written",
            "2 passed, 1 failed",
            "code-reviewer reviewed the code",
        ],
    );
    assert_eq!(digest(), before);
}

const PYTHON: Project = Project {
    files: &[
        (
            "pyproject.toml",
            "[project]\nname = 'shop'\nversion = '1'\ndescription = 'A shop'\n[project.optional-dependencies]\ntest = ['pytest']\n[build-system]\nrequires = ['flit_core']\nbuild-backend = 'flit_core.buildapi'\n",
        ),
        ("src/shop/__init__.py", "def add(a, b):\n    return a + b\n"),
        (
            "tests/test_old.py",
            "from shop import add\ndef test_add():\n    assert add(1, 2) == 3\ndef test_old_fault():\n    assert False\n",
        ),
    ],
    install: "uv sync -q --extra test",
    old_code: "src/shop/__init__.py",
    old_tests: "tests/test_old.py",
    idle_test: "def test_idle():\n    assert True\n",
    new_code: ("src/shop/tax.py", "RATE = 20\n"),
    new_test: (
        "tests/test_tax.py",
        "from shop.tax import RATE\ndef test_rate():\n    assert RATE == 20\n",
    ),
    new_name: "tests/test_tax.py::test_rate",
};

const JEST: Project = Project {
    files: &[
        (
            "package.json",
            r#"{"scripts": {"test": "jest"}, "devDependencies": {"jest": "30"}}"#,
        ),
        ("src/add.js", "exports.add = (a, b) => a + b;\n"),
        (
            "src/old.test.js",
            "const {add} = require('./add');\ntest('add', () => expect(add(1, 2)).toBe(3));\ntest('old fault', () => expect(1).toBe(2));\n",
        ),
    ],
    install: "ln -s $TOOLS/node_modules",
    old_code: "src/add.js",
    old_tests: "src/old.test.js",
    idle_test: "test('idle', () => {});\n",
    new_code: ("src/tax.js", "exports.rate = 20;\n"),
    new_test: (
        "src/tax.test.js",
        "const {rate} = require('./tax');\ntest('rate', () => expect(rate).toBe(20));\n",
    ),
    new_name: "src/tax.test.js::rate",
};

#[test]
#[ignore = "needs the pinned tools"]
fn pytest_under_uv() {
    proves_red_green_and_the_base(&PYTHON);
}

#[test]
#[ignore = "needs the pinned tools"]
fn pytest_with_an_editable_install() {
    proves_red_green_and_the_base(&Project {
        install: "python3 -m venv .venv; .venv/bin/pip install -q -e '.[test]'",
        ..PYTHON
    });
}

#[test]
#[ignore = "needs the pinned tools"]
fn jest() {
    proves_red_green_and_the_base(&JEST);
}

#[test]
#[ignore = "needs the pinned tools"]
fn vitest() {
    proves_red_green_and_the_base(&Project {
        files: &[
            (
                "package.json",
                r#"{"type": "module", "scripts": {"test": "vitest run"}, "devDependencies": {"vitest": "4"}}"#,
            ),
            ("src/add.js", "export const add = (a, b) => a + b;\n"),
            (
                "src/old.test.js",
                "import {test, expect} from 'vitest';\nimport {add} from './add.js';\ntest('add', () => expect(add(1, 2)).toBe(3));\ntest('old fault', () => expect(1).toBe(2));\n",
            ),
        ],
        new_code: ("src/tax.js", "export const rate = 20;\n"),
        new_test: (
            "src/tax.test.js",
            "import {test, expect} from 'vitest';\nimport {rate} from './tax.js';\ntest('rate', () => expect(rate).toBe(20));\n",
        ),
        ..JEST
    });
}

#[test]
#[ignore = "compiles a crate"]
fn cargo() {
    proves_red_green_and_the_base(&Project {
        files: &[
            ("Cargo.toml", "[package]\nname = 'shop'\nedition = '2021'\n"),
            (
                "src/lib.rs",
                "pub fn add(a: i32, b: i32) -> i32 {\n    a + b\n}\n",
            ),
            (
                "tests/old.rs",
                "#[test]\nfn add() {\n    assert_eq!(shop::add(1, 2), 3);\n}\n#[test]\nfn old_fault() {\n    assert_eq!(shop::add(0, 0), 1);\n}\n",
            ),
        ],
        install: "cargo build -q",
        old_code: "src/lib.rs",
        old_tests: "tests/old.rs",
        idle_test: "#[test]\nfn idle() {}\n",
        new_code: ("src/tax.rs", "pub const RATE: u32 = 20;\n"),
        new_test: (
            "tests/tax.rs",
            "#[test]\nfn rate() {\n    assert_eq!(shop::tax::RATE, 20);\n}\n",
        ),
        new_name: "tests/tax.rs::rate",
    });
}

#[test]
#[ignore = "needs the pinned tools"]
fn go() {
    proves_red_green_and_the_base(&Project {
        files: &[
            ("go.mod", "module shop\n\ngo 1.22\n"),
            (
                "add.go",
                "package shop\n\nfunc Add(a, b int) int { return a + b }\n",
            ),
            (
                "old_test.go",
                "package shop\n\nimport \"testing\"\n\nfunc TestAdd(t *testing.T) {\n\tif Add(1, 2) != 3 {\n\t\tt.Fail()\n\t}\n}\nfunc TestOldFault(t *testing.T) { t.Fail() }\n",
            ),
        ],
        install: "true",
        old_code: "add.go",
        old_tests: "old_test.go",
        idle_test: "func TestIdle(t *testing.T) {}\n",
        new_code: ("tax.go", "package shop\n\nvar Rate = 20\n"),
        new_test: (
            "tax_test.go",
            "package shop\n\nimport \"testing\"\n\nfunc TestRate(t *testing.T) {\n\tif Rate != 20 {\n\t\tt.Fail()\n\t}\n}\n",
        ),
        new_name: "shop::TestRate",
    });
}
