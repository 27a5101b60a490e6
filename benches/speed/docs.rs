//! What the search for stale docs adds to a commit. The end of a turn does the same work.

use crate::projects::unopened;
use crate::row;
use crate::stopwatch::race;

/// Of the same size as a usual source file, with names that no other file has.
fn source(number: usize) -> String {
    let function = |part: usize| {
        format!(
            "export function rate{number}Part{part}(cart) {{\n  // The total.\n  return cart.total * {part}\n}}\n"
        )
    };
    (0..50).map(function).collect()
}

pub fn speed() {
    let repo = unopened(0);
    for number in 0..4_800 {
        repo.write(
            &format!("lib/d{}/f{}.ts", number / 20, number % 20),
            &source(number),
        );
    }
    for page in 0..200 {
        let line = |part: usize| {
            format!(
                "To get the total of a cart with its tax, call `rate{page}Part{part}()` once.\n"
            )
        };
        repo.write(
            &format!("docs/page{page}.md"),
            &(0..40).map(line).collect::<String>().repeat(3),
        );
    }
    repo.sh("git add -A; git commit -qnm code; git gc -q; cp .ai/policy.toml ../on.toml");
    repo.sh("(cat ../on.toml; echo '[rules.stale-docs]'; echo 'when = \"none/\"') > ../off.toml");
    for (work, edit, printed) in [
        ("that takes no name away", "s/cart.total/cart.sum/", ""),
        (
            "that renames a function which no page uses",
            "s/Part45/Piece45/",
            "",
        ),
        (
            "that leaves a page stale",
            "s/Part5(/Piece5(/",
            "docs/page0.md",
        ),
    ] {
        repo.sh(&format!(
            "git checkout -q HEAD .; sed -i '{edit}' lib/d0/f0.ts; git add -A; sleep 1; git status"
        ));
        let check = |policy: &str, printed: &str| {
            let choose = repo
                .script(&format!("cp ../{policy}.toml .ai/policy.toml"))
                .printing("")
                .untimed();
            [
                choose,
                repo.step("checkrein check --staged", "").printing(printed),
            ]
        };
        let [on, off, status] = race(
            60,
            [
                &check("on", printed),
                &check("off", ""),
                &[repo.step("git status", "")],
            ],
        );
        row(
            &format!("What `stale-docs` adds to a commit {work}, 5,000 files"),
            on - off,
            "`git status`",
            status,
        );
    }
}
