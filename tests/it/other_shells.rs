//! zsh and PowerShell: what the real shell does must be among the effects, and everyday lines must
//! pass.

use checkrein_shell::fs::normalize;
use checkrein_shell::in_memory::InMemory;
use checkrein_shell::{Dialect, Effect, Surroundings};

use crate::support::{Repo, run};

const FILES: [&str; 3] = ["a.txt", "b.txt", "sub/c.md"];

/// Runs each line in a fresh folder. Every file that it changes must have been foreseen, and none
/// of the others.
fn assert_foreseen(dialect: Dialect, shell: &[&str], lines: &[&str]) {
    let mut wrong = Vec::new();
    for line in lines {
        let repo = Repo::with(&FILES.map(|path| (path, "old\n")));
        let disk = InMemory::with_files(&repo.root, FILES);
        let surroundings = Surroundings {
            disk: &disk,
            git: &disk,
            root: &repo.root,
            cwd: &repo.root,
            home: None,
            wrappers: &[],
            dialect,
        };
        let effects = checkrein_shell::effects(line, &surroundings)
            .unwrap_or_else(|error| panic!("{line}: {error}"));
        let mut command = repo.command(shell[0]);
        command
            .args(&shell[1..])
            .arg(line)
            .env("DOTNET_SYSTEM_GLOBALIZATION_INVARIANT", "1");
        let output = run(command, "");
        let status = repo.ok("git status --short -uall --no-renames");
        let changed: Vec<_> = status
            .lines()
            .map(|row| row[3..].trim_matches('"'))
            .collect();
        let is_foreseen = |path: &str| {
            effects.iter().any(|effect| matches!(effect, Effect::Write(own, _) if repo.root.join(path).starts_with(normalize(own))))
        };
        let cries_wolf = changed.is_empty() && effects.iter().any(Effect::may_write);
        if output.code != 0 || cries_wolf || !changed.iter().all(|path| is_foreseen(path)) {
            wrong.push(format!("{line}\n changed {changed:?}, {}", output.text()));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
#[ignore = "needs the pinned tools"]
fn real_zsh() {
    assert_foreseen(
        Dialect::Zsh,
        &["zsh", "-fc"],
        &[
            "echo x >! a.txt",
            "echo x >>! a.txt",
            "echo x &>| a.txt",
            "a=(a.txt b.txt); rm $a",
            "a=(a.txt b.txt); rm $a[2] ${a[1]}",
            "f='x y'; touch $f",
            "f='x y'; touch ${=f}",
            "repeat 2 touch new",
            "repeat 2 { touch new }",
            "nocorrect rm a.txt",
            "noglob rm a.txt",
            "echo a.txt | read f; rm $f",
            "for f (a.txt b.txt) rm $f",
            "for f in *.txt; rm $f",
            "foreach f (a.txt)\nrm $f\nend",
            "rm **/*.md(.)",
            "rm *.(txt|md)",
            "f=sub/c.md; touch $f:h/new ${f:t:r}",
            "() { rm $1 } a.txt",
            "{ true } always { rm a.txt }",
            "if [[ -f a.txt ]] { rm a.txt } else { rm b.txt }",
            "=rm a.txt",
            "touch x1; rm x<1-9> a.txt",
            "f=a; echo ${(U)f} ${(j:,:)path} ${#${f}} ${+f} ${${f%b}#c}",
            "diff =(echo a) =(echo a)",
            "print -l *.txt(om[1])",
            "lines=(${(f)\"$(cat a.txt)\"}); echo $#lines",
            "setopt extendedglob; ls -d *(/)",
        ],
    );
}

#[test]
#[ignore = "needs the pinned tools"]
fn real_powershell() {
    assert_foreseen(
        Dialect::PowerShell,
        &["pwsh", "-NoProfile", "-Command"],
        &[
            "Remove-Item a.txt, b.txt",
            r"ri -Rec -Force .\sub",
            "del -LiteralPath:'a.txt'",
            "'x' > a.txt",
            "Write-Output x *>> new",
            "Set-Content -Value x -Path a.txt",
            "Add-Content a.txt x",
            "'x' | Out-File -Encoding utf8 new",
            "gc a.txt | Tee-Object new",
            "Copy-Item a.txt -Destination sub",
            "Move-Item -Path a.txt new",
            "Rename-Item sub/c.md d.md",
            "New-Item -ItemType File -Path sub -Name new",
            "clc a.txt",
            "Get-ChildItem -Recurse -Filter *.md | Remove-Item",
            "$f = 'a.txt'; Remove-Item $f",
            "$d='sub'; ri \"$d/c.md\"",
            "cd sub; ri c.md",
            "if (Test-Path a.txt) { Remove-Item a.txt } else { ri b.txt }",
            "& 'rm' a.txt",
            "touch new && rm -f a.txt",
            "iex 'ri a.txt'",
            "ri (Join-Path sub c.md)",
            "(Get-Content a.txt) -replace 'old', 'new' | Set-Content a.txt",
            "@'\nri b.txt\n'@ | Set-Content a.txt",
            "try { ri a.txt } catch { } # ri b.txt",
            "Get-ChildItem sub | Select-Object -First 3",
            "Select-String -Pattern old -Path a.txt | % { $_.Line.Trim() }",
            "git status --short 2>$null",
            "Remove-Item a.txt -WhatIf",
            "(gc a.txt | Measure-Object -Line).Lines",
            "foreach ($f in gci *.txt) { Write-Host $f.Name }",
        ],
    );
}
