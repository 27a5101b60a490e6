//! The built-in rule `stale-docs`, `check --all`, and the hint after an edit.

use crate::support::{Repo, has};

const SHOP: [(&str, &str); 10] = [
    (
        "src/cli.js",
        "const flags = ['--skip-cache', '--force']\nconst home = process.env.SHOP_DATA_DIR\nlet force\n",
    ),
    (
        "src/rates.js",
        "export function lookupRate() {\n  return 1\n}\n",
    ),
    ("src/rates.test.js", "lookupRate()\n"),
    ("scripts/seed-db.sh", "true\n"),
    ("Makefile", "site:\n\ttrue\n"),
    ("package.json", r#"{"scripts": {"build:site": "true"}}"#),
    (
        "README.md",
        "# Shop\r\n\r\nFill it with `scripts/seed-db.sh`.\r\nSee [the API](docs/api.md).\r\n",
    ),
    (
        "docs/api.md",
        "# API\n\nCall `lookupRate()`. See [use](use.rst).\n",
    ),
    (
        "docs/use.rst",
        "Pass ``--skip-cache``.\nPass ``--force``.\nSet SHOP_DATA_DIR.\nThen::\n\n    make site\n",
    ),
    ("guide.adoc", "= Guide\n\n----\nnpm run build:site\n----\n"),
];

fn shop(policy: &str, more: &[(&str, &str)]) -> Repo {
    let policy = format!("version = 1\n[never]\nwrite = 'AGENTS.md'\n{policy}");
    let repo = Repo::with(&[&SHOP, more, &[(".ai/policy.toml", &policy)]].concat());
    repo.ok("git switch -qc work");
    repo.start();
    repo
}

fn reminder_after(command: &str, more: &[(&str, &str)]) -> String {
    let repo = shop("", more);
    repo.agent_runs(command);
    repo.stop().for_model()
}

#[test]
fn each_kind_of_name_is_found_with_its_successor() {
    for (command, wanted) in [
        (
            "git mv scripts/seed-db.sh scripts/fill.sh",
            "`scripts/seed-db.sh` is now `scripts/fill.sh`, but README.md:3",
        ),
        (
            "mv docs manual",
            "`docs/api.md` is now `manual/api.md`, but README.md:4",
        ),
        ("mkdir docs/a; mv docs/api.md docs/a", "the link `use.rst`"),
        (
            "sed -i s/skip-cache/no-cache/ src/cli.js",
            "`--skip-cache` is now `--no-cache`, but docs/use.rst:1",
        ),
        (
            "sed -i s/--force/--yes/ src/cli.js",
            "`--force` is now `--yes`, but docs/use.rst:2",
        ),
        (
            "sed -i s/SHOP_DATA_DIR/SHOP_HOME/ src/cli.js",
            "`SHOP_HOME`, but docs/use.rst:3",
        ),
        (
            "sed -i s/lookupRate/findRate/ src/rates.js",
            "`findRate`, but docs/api.md:3",
        ),
        (
            "echo '// was lookupRate' > src/rates.js",
            "`lookupRate` is gone, but docs/api.md:3",
        ),
        (
            "sed -i s/site/html/ Makefile",
            "the make target `site` is now `html`, but docs/use.rst:6",
        ),
        (
            "sed -i s/build:site/site/ package.json; git commit -qam a",
            "the script `build:site` is now `site`, but guide.adoc:4",
        ),
    ] {
        has(&reminder_after(command, &[]), &["stale-docs", wanted]);
    }
}

#[test]
fn what_is_still_there_or_is_told_as_past_is_not_stale() {
    let rename = "sed -i s/lookupRate/findRate/ src/rates.js";
    let in_both = format!("{rename} docs/api.md");
    for (command, path, text) in [
        (rename, "lib/far/away.py", "def lookupRate(): pass\n"),
        (&in_both, "CHANGELOG.md", "Added `lookupRate`.\n"),
        (&in_both, "docs/adr/0001-a.md", "Use `lookupRate`.\n"),
        (&in_both, "docs/a.md", "It was formerly `lookupRate`.\n"),
        (
            &in_both,
            "docs/a.md",
            "# A\n## Upgrading\nDrop `lookupRate`.\n",
        ),
        (
            "git rm -q scripts/seed-db.sh",
            ".gitignore",
            "scripts/*.sh\n",
        ),
    ] {
        let repo = shop("", &[]);
        repo.write(path, text);
        repo.ok("git add -A; git commit -qm more");
        repo.agent_runs(command);
        assert!(
            !repo.stop().text().contains("stale-docs"),
            "{command} with {path}"
        );
    }
}

#[test]
fn a_persons_earlier_rename_is_not_the_agents() {
    let repo = Repo::with(&[SHOP.as_slice(), &[(".ai/policy.toml", "version = 1")]].concat());
    repo.ok("sed -i s/skip-cache/no-cache/ src/cli.js");
    repo.start();
    repo.agent_runs("sed -i s/SHOP_DATA_DIR/SHOP_HOME/ src/cli.js");
    let told = repo.stop().for_model();
    assert!(
        told.contains("SHOP_DATA_DIR") && !told.contains("skip-cache"),
        "{told}"
    );
}

#[test]
fn a_protected_page_is_mended_by_a_proposal_and_many_lines_are_cut_short() {
    let page = "Seed with `scripts/seed-db.sh`.\n".repeat(40);
    let told = reminder_after("git rm -q scripts/seed-db.sh", &[("AGENTS.md", &page)]);
    has(
        &told,
        &[
            "AGENTS.md:4, README.md:3",
            "36 more",
            ".checkrein/proposals/AGENTS.md.proposed",
        ],
    );
}

#[test]
fn it_judges_what_is_staged_and_what_the_branch_holds() {
    let repo = shop("[rules.stale-docs]\nlevel = 'block'\n", &[]);
    repo.ok("sed -i s/lookupRate/findRate/ src/rates.js docs/api.md; git add src");
    repo.sh("checkrein check").is_silent();
    repo.sh("checkrein check --staged")
        .is(1, &["docs/api.md:3:7: error[stale-docs]"]);
    repo.ok("git commit -qm rename");
    repo.sh("checkrein check --base main --format github")
        .is(1, &["::error file=docs/api.md,line=3,"]);
    let finding = &repo.sh("checkrein check --base main --format json").json()["findings"][0];
    assert_eq!(
        (&finding["lines"][0], &finding["files"][0]),
        (&"docs/api.md:3".into(), &"src/rates.js".into())
    );
    repo.ok("checkrein init; checkrein waive stale-docs --reason Later; git commit -q --amend --no-edit; checkrein check --base main");
}

#[test]
fn the_policy_narrows_it() {
    for policy in [
        "[rules.stale-docs]\nwhen = 'lib/**'\n",
        "[docs]\npast = 'docs/api.md'\n",
    ] {
        let repo = shop(policy, &[]);
        repo.sh("sed -i s/lookupRate/findRate/ src/rates.js; checkrein check")
            .is_silent();
    }
}

#[test]
fn check_all_finds_only_what_was_once_the_projects() {
    let example = "Write `src/app.js`, run `make it` and read [this](missing.md).\n";
    let repo = Repo::with(&[SHOP.as_slice(), &[("docs/example.md", example)]].concat());
    repo.ok("git mv scripts tools; echo > Makefile; git commit -qam one; git mv tools bin; git commit -qm two");
    repo.sh("checkrein init")
        .is(0, &["found 2 stale references", "checkrein check --all"]);
    let found = repo.sh("checkrein check --all");
    found.is(
        0,
        &[
            "is now `bin/seed-db.sh`, but README.md:3",
            "docs/use.rst:6",
            "2 warnings",
        ],
    );
    repo.ok("git add -A; git commit -qm init; git clone -q --depth 1 file://$PWD ../shallow");
    repo.sh("cd ../shallow; checkrein check --all")
        .is(0, &["git fetch --unshallow"]);
}

#[test]
fn an_edit_brings_a_hint_once_for_each_page() {
    let repo = shop("", &[]);
    let returning =
        |number: u8| format!("export function lookupRate() {{\n  return {number}\n}}\n");
    repo.agent_writes("src/rates.js", &returning(2))
        .tells(&["docs/api.md:3 (`lookupRate`)"]);
    repo.agent_writes("src/rates.js", &returning(3)).is_silent();
    repo.agent_runs("sed -i s/skip-cache/fresh/ src/cli.js")
        .1
        .tells(&["docs/use.rst:1"]);
}

#[test]
fn a_page_that_the_conversation_changed_gets_no_hint() {
    let repo = shop("", &[]);
    repo.agent_writes("docs/api.md", "`lookupRate()` gives 2.\n");
    repo.agent_writes(
        "src/rates.js",
        "export function lookupRate() {\n  return 2\n}\n",
    )
    .is_silent();
}

#[test]
fn docs_writer_may_write_living_pages_and_the_changelog() {
    let repo = Repo::with(&SHOP);
    repo.ok("checkrein init");
    for path in ["HISTORY.rst", "guide.adoc", "site/new/page.mdx"] {
        repo.ask_write("docs-writer", path).is_silent();
    }
    for path in [
        "src/cli.js",
        "adr/0001-a.md",
        "specs/T-1/plan.md",
        "web/GEMINI.md",
    ] {
        repo.ask_write("docs-writer", path).denies(&[]);
    }
}

/// What `checkrein check` says after a person's command, in a repository with these files.
fn checked(files: &[(&str, &str)], command: &str) -> String {
    let repo = Repo::with(&[files, &[(".ai/policy.toml", "version = 1")]].concat());
    repo.ok(&format!(
        "git remote add origin https://example.invalid/team/shop.git; {command}; checkrein check"
    ))
}

#[test]
fn a_half_finished_rename_and_a_modules_name_are_found() {
    let cli = "add_argument('--dry-run')\n";
    for (files, command, wanted) in [
        (
            [
                ("cli.py", cli),
                ("run.sh", "cli.py --dry-run\n"),
                ("README.md", "`--dry-run`"),
            ],
            "sed -i s/dry-run/plan/ cli.py",
            "README.md:1",
        ),
        (
            [
                ("a.js", "process.env.SHOP_URL\n"),
                (".env.example", "SHOP_URL=\n"),
                ("README.md", "SHOP_URL"),
            ],
            "sed -i s/SHOP_URL/SHOP_HOST/ a.js",
            "README.md:1",
        ),
        (
            [
                ("a.js", "option('--strictPort')\nx = { strictPort: 1 }\n"),
                ("a.md", "`--strictPort`"),
                ("b.md", "`server.strictPort`"),
            ],
            "sed -i s/strictPort/onePort/ a.js",
            "b.md:1",
        ),
        (
            [
                ("src/shop/util.py", "x = 1\n"),
                ("a.md", ""),
                ("b.md", "`from shop.util import x`"),
            ],
            "git mv src/shop/util.py src/shop/kit.py",
            "b.md:1",
        ),
        (
            [
                ("lib/a.js", ""),
                ("a.md", ""),
                (
                    "b.md",
                    "<https://example.invalid/team/shop/blob/main/lib/a.js>",
                ),
            ],
            "git rm -qr lib",
            "b.md:1",
        ),
    ] {
        has(&checked(&files, command), &[wanted]);
    }
}

#[test]
fn other_projects_names_and_derived_spellings_are_not_stale() {
    let manifest =
        "{\"scripts\": {\n\"eslint\": \"eslint .\"\n}, \"devDependencies\": {\"eslint\": \"9\"}}";
    for (files, command) in [
        (
            [
                ("lib/a.js", ""),
                (
                    "README.md",
                    "<https://example.invalid/team/other/blob/main/lib/a.js>",
                ),
            ],
            "git rm -qr lib",
        ),
        (
            [("package.json", manifest), ("README.md", "`pnpm eslint .`")],
            "sed -i 2d package.json",
        ),
        (
            [
                ("a.rs", "let a = \"env-path\";\nenum Key { EnvPath }\n"),
                ("README.md", "`env-path`"),
            ],
            "sed -i 1d a.rs",
        ),
        (
            [
                ("a.py", "def f():\n    json_data = 1\n"),
                ("README.md", "```\njson_data = load()\n```\n"),
            ],
            "sed -i 2d a.py",
        ),
    ] {
        assert_eq!(checked(&files, command), "", "{command}");
    }
}

#[test]
fn a_module_is_stale_only_once_no_import_can_find_it() {
    let page = "```python\nfrom shop.views import a\nimport shop.json\nimport shop.old\n```\n";
    let repo = shop(
        "",
        &[
            ("shop/views.py", "a = 1\n"),
            ("shop/json.py", "b = 1\n"),
            ("shop/old.py", "c = 1\n"),
            ("docs/b.md", page),
        ],
    );
    repo.ok("git rm -q shop/old.py; mv shop src; mkdir src/shop/json; mv src/shop/json.py src/shop/json/__init__.py");
    repo.ok("git add -A; git commit -qm move");
    let said = repo.sh("checkrein check --all").text();
    has(&said, &["`shop/old.py` is gone", "1 warning"]);
}
