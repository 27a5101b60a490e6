//! Generated commands run under real bash, with stub programs. Whatever bash ran or wrote must be
//! among the effects.

use checkrein_shell::fs::normalize;
use checkrein_shell::in_memory::InMemory;
use checkrein_shell::{
    Effect, Surroundings, {self as shell},
};
use fastrand::Rng;

use crate::support::Repo;

const PROGRAMS: [&str; 4] = ["alpha", "beta", "gamma", "delta"];

struct Generator {
    random: Rng,
    /// Makes each program's argument and each file's name unique, so that no effect can stand in
    /// for another.
    serial: usize,
}

impl Generator {
    fn pick(&mut self, options: &[&str]) -> String {
        options[self.random.usize(..options.len())].to_owned()
    }

    fn number(&mut self) -> usize {
        self.serial += 1;
        self.serial
    }

    fn call(&mut self) -> String {
        let program = self.pick(&PROGRAMS);
        let (head, tail) = program.split_at(2);
        let spellings = [
            program.clone(),
            format!("\\{program}"),
            format!("'{head}'\"{tail}\""),
            format!("{head}\\\n{tail}"),
            format!("$'{program}'"),
            format!("${{none:-{program}}}"),
        ];
        format!(
            "{} n{}",
            spellings[self.random.usize(..spellings.len())],
            self.number()
        )
    }

    fn file(&mut self) -> String {
        let forms = [
            "fN",
            "\"f N\"",
            "sub/fN",
            "./sub/../fN",
            "\"$v\"N",
            "${v}N.txt",
            "${v%e}N",
            "\"$PWD/fN\"",
            "$(echo fN)",
            "f\\ N",
            "\"${w[1]}N\"",
        ];
        self.pick(&forms).replace('N', &self.number().to_string())
    }

    fn script(&mut self, depth: u32) -> String {
        #[rustfmt::skip]
        const SIMPLE: &[&str] = &[
            "%c", "%c > %f", "%c 2>> %f", "> %f %c", "%c &> %f", "%c >| %f", "%c 3<> %f", "X=1 %c", "env A=b %c", "command %c",
            "timeout 5 %c", "nice %c", "echo x | xargs %c", "cd sub", "cd ..", "cd missing", "cd sub || exit", "v=other", "v=sub/in",
            "export v=exported", "w=(one two)", "false", "touch %f {a,b}%n", "echo x | tee %f", "echo '%c' > %f", ": # %c\n:",
            "sort -o %f /dev/null", "sed -n 'w s%n' /dev/null", "find . -maxdepth 0 -exec %c \\;", "p=alpha; $p n%n", "shift",
            // In braces, because bash 5.2 drops the next `;` after a heredoc inside `$( )`.
            "{ cat <<'E'\n$(%c)\nE\n}", "{ cat <<E\n$(%c) `alpha n%n`\nE\n}", "{ cat <<-E > %f\n\t${none:-$(%c)}\n\tE\n}",
        ];
        #[rustfmt::skip]
        const COMPOUND: &[&str] = &[
            "%s; %s", "%s\n%s", "{ %s; } && { %s; }", "{ %s; } || { %s; }", "{ %s; } | { %s; }", "( %s )", "{ %s; } > %f", "! { %s; }",
            "{ %s; } & wait", "if %s; then %s; else %s; fi", "for v in x y; do %s; done", "for v in x y; do %s; break; %s; done",
            "while %s; do %s\nbreak; done", "case x in y) %s;; x) %s;& *) %s;; esac", "fn%d() { %s; }; fn%d a; %s",
            "fn%d() { local v=inner; %s; return; %s; }; fn%d; %s", "echo \"$( %s )\"", "echo $( %s ) > %f", "cat <( %s )",
            "x=$( %s )", "[[ -n $( %s ) ]]", "echo $(( $( { %s; } >/dev/null; echo 1) + 1 ))", "bash -c %q", "eval %q",
            "( trap %q EXIT; %s )", "echo %q | bash", "time { %s; }",
        ];
        let is_simple = depth == 0 || self.random.u8(..4) == 0;
        let template = self.pick(if is_simple { SIMPLE } else { COMPOUND });
        let mut pieces = template.split('%');
        let mut text = pieces.next().unwrap().to_owned();
        for piece in pieces {
            let filled = match piece.chars().next() {
                Some('c') => self.call(),
                Some('f') => self.file(),
                Some('n') => self.number().to_string(),
                Some('d') => depth.to_string(),
                Some('s') => self.script(depth - 1),
                _ => checkrein_core::text::shell_quote(&self.script(depth - 1)).into_owned(),
            };
            text = format!("{text}{filled}{}", &piece[1..]);
        }
        text
    }
}

#[test]
fn no_program_or_write_of_real_bash_is_missed() {
    assert_nothing_is_missed("bash", shell::Dialect::Bash);
}

#[test]
#[ignore = "needs the pinned tools"]
fn no_program_or_write_of_real_zsh_is_missed() {
    assert_nothing_is_missed("zsh", shell::Dialect::Zsh);
}

fn assert_nothing_is_missed(program: &str, dialect: shell::Dialect) {
    let rounds = std::env::var("CHECKREIN_ROUNDS").map_or(400, |rounds| rounds.parse().unwrap());
    let repo = Repo::bare_folder();
    for program in PROGRAMS {
        repo.write(
            &format!("../bin/{program}"),
            &format!(
                "#!/bin/sh\necho \"{program} $1\" >> \"$T/ran\"\ncase $1 in *[05]) exit 1;; esac\n"
            ),
        );
    }
    repo.ok("chmod +x ../bin/*");
    let mut fully_known = 0;
    let mut observed = 0;
    for seed in 0..rounds {
        // Deep enough that no run of `cd ..` leaves the scratch folder.
        let top = repo.outer.join(seed.to_string());
        let cwd = top.join("d/".repeat(40));
        std::fs::create_dir_all(cwd.join("sub")).unwrap();
        let command = format!(
            "v=name; w=(a b); {}",
            Generator {
                random: Rng::with_seed(seed),
                serial: 0
            }
            .script(3)
        );
        let disk = InMemory::with_files(&cwd, ["sub/.keep"]);
        let surroundings = Surroundings {
            disk: &disk,
            git: &disk,
            root: &cwd,
            cwd: &cwd,
            home: None,
            wrappers: &[],
            dialect,
        };
        let effects = shell::effects(&command, &surroundings)
            .unwrap_or_else(|error| panic!("seed {seed}: {error}\n{command}"));

        repo.write("../ran", "");
        let mut bash = repo.command(program);
        bash.args(["-c", &command]).current_dir(&cwd).env(
            "PATH",
            format!("{}/bin:/usr/bin:/bin", repo.outer.display()),
        );
        crate::support::run(bash, "");
        for line in repo.read("../ran").lines() {
            let (program, argument) = line.split_once(' ').unwrap();
            let is_seen = |effect: &Effect| matches!(effect, Effect::Run(run) if run.program == program && run.arguments[0] == argument);
            assert!(
                effects.iter().any(is_seen),
                "seed {seed} ran `{line}` unseen:\n{command}"
            );
            observed += 1;
        }
        // A write that is reported as unknown is refused under a list, so it is no miss. Few may
        // end that way.
        if !effects
            .iter()
            .any(|effect| matches!(effect, Effect::Unknown { .. }))
        {
            fully_known += 1;
            for file in repo.ok(&format!("cd ../{seed}; find . -type f")).lines() {
                let is_seen = |effect: &Effect| matches!(effect, Effect::Write(path, _) if normalize(path) == normalize(&top.join(file)));
                assert!(
                    effects.iter().any(is_seen),
                    "seed {seed} wrote {file} unseen:\n{command}"
                );
                observed += 1;
            }
        }
        std::fs::remove_dir_all(top).unwrap();
    }
    assert!(
        fully_known * 10 > rounds * 8 && observed > rounds,
        "{fully_known} of {rounds} fully known, {observed} effects observed"
    );
}

#[test]
fn no_scrap_of_shell_makes_the_walk_panic() {
    let scraps: Vec<_> = "$( ) ${ } ` ' \" \\ \n ; & | < > << <<- (( )) [[ ]] [ ] { , .. # ! * ~ = é a 1 - -c -i : / % @ $' if then fi for in do done case esac \
        sed awk find git xargs env tar python printf cd read eval -exec -e --"
        .split(' ')
        .chain([" "; 12])
        .collect();
    let mut random = Rng::with_seed(1);
    let folder = Repo::bare_folder();
    let disk = InMemory::default();
    let surroundings = Surroundings {
        disk: &disk,
        git: &disk,
        root: &folder.root,
        cwd: &folder.root,
        home: None,
        wrappers: &[],
        dialect: Default::default(),
    };
    let parsed = (0..30_000).filter(|_| {
        let text: String = (0..random.usize(1..14))
            .map(|_| scraps[random.usize(..scraps.len())])
            .filter(|scrap| *scrap != "/")
            .collect();
        for dialect in [shell::Dialect::Zsh, shell::Dialect::PowerShell] {
            drop(shell::effects(
                &text,
                &Surroundings {
                    dialect,
                    ..surroundings
                },
            ));
        }
        shell::effects(&text, &surroundings).is_ok()
    });
    assert!(parsed.count() > 3_000);
}
