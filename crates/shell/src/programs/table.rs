//! The table of programs whose effects are known.
//!
//! To add a program, add a row to the group that fits. Start it with `viewer`, `tool`,
//! `open_ended`, `wrapper` or `launcher`, and say what the program does with its operands.
//! `spec.rs` explains these terms. List every option that takes a value, so that the value is not
//! taken for an operand. For example:
//!
//! ```text
//! tool("iconv", Read).options(&[("-f -t", Text), ("-o --output", Writes)]),
//! ```
//!
//! A list of names is one string, with spaces between them. To go on over lines, end the line with
//! a space and a `\`. Without the space, the two words would become one.
//!
//! A name with a `:` is a subcommand, as in `uv:run`. It is found only if `families.rs` lists the
//! program in `GLOBAL_OPTIONS`, or the subcommand is the first argument.
//!
//! Three kinds of knowledge have tables of their own: git's subcommands in `git/subcommands.rs`,
//! commands that destroy remote data in `harms.rs`, and read-only subcommands in `lookups.rs`.

use crate::families;
use crate::programs::spec::Operands::*;
use crate::programs::spec::Prints::{AllLines, Names, SomeLines};
use crate::programs::spec::Role::*;
use crate::programs::spec::{Program, launcher, open_ended, tool, viewer, wrapper};
use crate::programs::{
    archives, awk, clients, copying, fd, find, inline, jj, printers, searches, sed, wrappers,
};
use crate::text::listed;

/// The description that fits, and the arguments that it applies to.
pub fn find<'a>(name: &str, arguments: &'a [String]) -> Option<(&'static Program, &'a [String])> {
    let named = |name: &str| {
        GROUPS
            .iter()
            .copied()
            .flatten()
            .find(|program| listed(program.names, name))
    };
    let by_subcommand = || {
        let (subcommand, rest) = families::after_global_options(name, arguments).split_first()?;
        Some((named(&format!("{name}:{subcommand}"))?, rest))
    };
    named(name)
        .map(|program| (program, arguments))
        .or_else(by_subcommand)
}

/// Whether this is a tool that projects install, and that rewrites or removes the files that it
/// names.
pub fn is_project_tool(name: &str, arguments: &[String]) -> bool {
    name == "rimraf"
        || listed("dprint taplo", name)
        || find(name, arguments).is_some_and(|(found, _)| {
            FORMATTERS
                .iter()
                .any(|formatter| formatter.names == found.names)
        })
}

const GROUPS: [&[Program]; 6] = [
    VIEWERS,
    WRAPPERS,
    FILE_TOOLS,
    INTERPRETERS,
    FORMATTERS,
    OTHERS,
];

#[rustfmt::skip]
const VIEWERS: &[Program] = &[
    viewer("ls", Ignored).prints(Names).special(printers::ls),
    viewer("cat", Read).prints(AllLines).special(printers::cat),
    viewer("head tail", Read)
        .prints(SomeLines)
        .options(&[("-n -c -s --lines --bytes --pid --sleep-interval", Text)]),
    viewer("grep egrep fgrep zgrep", Read)
        .skips_first_unless("-e -f --regexp --file")
        .prints(SomeLines)
        .special(searches::grep)
        .options(&[
            ("-e -m -A -B -C -d -D --regexp --max-count --after-context --before-context --context \
              --directories --devices --exclude --exclude-dir --label --binary-files \
              --group-separator", Text),
            ("-f --file --exclude-from", Reads),
            ("--include", Selects),
        ]),
    viewer("rg", Read)
        .skips_first_unless("-e -f --regexp --file --files --type-list")
        .prints(SomeLines)
        .special(searches::grep)
        .options(&[
            ("-e -m -A -B -C -E -M -T -d -j -r -t --regexp --max-count --after-context \
              --before-context --context --encoding --max-columns --type --type-not --type-add \
              --type-clear --max-depth --max-filesize --threads --replace --sort --sortr --color \
              --colors --engine --context-separator --path-separator --pre-glob \
              --field-match-separator", Text),
            ("--files", Switch),
            ("-f --file --ignore-file", Reads),
            ("-g --glob --iglob", Selects),
            ("--pre --hostname-bin", Runs),
        ]),
    viewer("ag ack", Read)
        .only_switches("-i -s -S -w -l -L -c -n -v -Q -o -u -U -a -r -R -H -h -g -f -F -t -z -0 \
                        --hidden --count --column --literal --ignore-case --smart-case \
                        --case-sensitive --word-regexp --files-with-matches --nocolor --color \
                        --nogroup --noheading --vimgrep --js --ts --python --go --rust --java \
                        --ruby --json --markdown --type --depth")
        .skips_first()
        .special(searches::ag)
        .options(&[("-A -B -C -G -m --ignore --ignore-dir", Text), ("--pager", Runs)]),
    viewer("find", Ignored).special(find::find),
    viewer("fd fdfind", Ignored).special(fd::fd),
    viewer("sed", Read)
        .only_switches("-n -E -r -s -u -z -a --quiet --silent --regexp-extended --separate \
                        --unbuffered --null-data --posix --debug --sandbox --follow-symlinks")
        .skips_first_unless("-e -f --expression --file")
        .edits_with("-i -I --in-place")
        .special(sed::sed)
        .options(&[
            ("-e --line-length", Text),
            ("-l", JoinedText),
            ("--expression", AbbreviableText),
            ("-i -I --in-place", JoinedText),
            ("-f --file", Opaque),
        ]),
    viewer("awk mawk nawk", Ignored)
        .only_switches("-b -c -P -M -N -n -r -S --posix --traditional --sandbox --re-interval \
                        --bignum --csv")
        .options_first()
        .special(awk::awk)
        .options(&[
            ("-F -v -e -i --field-separator --assign --source --include", Text),
            ("-f -E -l -W --file --exec --load", Opaque),
            ("-o -p -d --pretty-print --profile --dump-variables", JoinedText),
        ]),
    viewer("wc", Read).prints(Names).options(&[("--files0-from", Reads)]),
    viewer("sort", Read)
        .only_switches("-b -c -C -d -f -g -h -i -m -M -n -r -R -s -u -V -z --check \
                        --dictionary-order --general-numeric-sort --human-numeric-sort \
                        --ignore-case --ignore-leading-blanks --merge --month-sort --numeric-sort \
                        --random-sort --reverse --stable --unique --version-sort --zero-terminated \
                        --debug")
        .prints(AllLines)
        .options(&[
            ("-k -t -S -T --key --field-separator --buffer-size --temporary-directory --parallel \
              --batch-size --sort", Text),
            ("--files0-from --random-source", Reads),
            ("-o --output", Writes),
            ("--compress-program", Runs),
        ]),
    viewer("uniq", InputThenOutput)
        .only_switches("-c -d -D -i -u -z --count --repeated --all-repeated --group --ignore-case \
                        --unique --zero-terminated")
        .prints(SomeLines)
        .options(&[("-f -s -w --skip-fields --skip-chars --check-chars", Text)]),
    viewer("xxd", InputThenOutput)
        .only_switches("-a -b -C -d -E -e -i -p -r -u")
        .options(&[
            ("-c -g -l -o -s -n -R -cols -len -seek -groupsize -name", Text),
            ("-ps -plain -postscript -bits -autoskip -include -revert -capitalize", Switch),
        ]),
    viewer("cut", Read)
        .prints(SomeLines)
        .special(printers::cut)
        .options(&[
            ("-b -c -d -f --bytes --characters --delimiter --fields --output-delimiter", Text),
        ]),
    viewer("diff colordiff", Read)
        .special(searches::diff)
        .options(&[
            ("-x -I -L -U -C -W -F -S --exclude --label --ignore-matching-lines --width", Text),
            ("-X --exclude-from --from-file --to-file", Reads),
        ]),
    viewer("jq gojq jaq", Read)
        .skips_first_unless("-f --from-file")
        .edits_with("-i --in-place")
        .options(&[
            ("--indent -L", Text),
            ("--arg --argjson", NamedText),
            ("--slurpfile --rawfile", NamedFile),
            ("-f --from-file", Reads),
        ]),
    viewer("yq", Read)
        .special(printers::yq)
        .only_switches("-r -e -n -N -P -C -M -j -y -Y -c -0 -S --unwrapScalar --exit-status \
                        --null-input --no-doc --prettyPrint --colors --no-colors --tojson \
                        --raw-output")
        .skips_first()
        .edits_with("-i --inplace --in-place")
        .options(&[
            ("-o -p -I --output-format --input-format --indent", Text),
            ("-s --split-exp --split-exp-file --from-file", Opaque),
        ]),
    viewer("paste join column fold expand unexpand nl fmt pr", Read)
        .options(&[("-d -s -t -w", JoinedText)]),
    viewer("tac rev cmp comm od hexdump hd zcat bzcat xzcat more look", Read),
    viewer("strings", Read).special(printers::strings),
    viewer("md5sum sha1sum sha224sum sha256sum sha384sum sha512sum shasum b2sum cksum md5", Read),
    viewer("base64 base32", Read)
        .only_switches("-d -D -i --decode --ignore-garbage")
        .options(&[("--input", Reads), ("-w -b --wrap", Text), ("-o --output", Writes)]),
    viewer("less", Read)
        .only_switches("-R -r -S -N -n -F -X -i -I -M -m -E -e -f -s -K -q -g -G -J \
                        --RAW-CONTROL-CHARS --chop-long-lines --LINE-NUMBERS --quit-if-one-screen \
                        --no-init")
        .options(&[("-p -x", Text), ("-o -O --log-file --LOG-FILE", Writes)])
        .special(printers::less),
    viewer("bat batcat", Read)
        .special(printers::bat)
        .only_switches("-p -P -n -A -d -f -u -S -L --plain --number --show-all --diff --no-pager \
                        --color --decorations --wrap --list-languages --list-themes")
        .options(&[
            ("-l -r -H --language --line-range --style --theme --paging", Text),
            ("--pager", Runs),
        ]),
    viewer("tree", Ignored)
        .only_switches("-a -d -l -f -x -i -q -N -Q -p -u -g -s -h -D -F -v -t -c -U -r -n -C -A -S \
                        -J -X --si --du --dirsfirst --filesfirst --noreport --prune --gitignore \
                        --matchdirs --ignore-case --inodes --device")
        .options(&[
            ("-L -I -P -H -T --charset --filelimit --sort --timefmt", Text),
            ("-o", Writes),
        ]),
    viewer("file", Ignored)
        .only_switches("-b -i -I -h -k -L -n -N -r -s -z -Z -0 -E --brief --mime --mime-type \
                        --mime-encoding --extension --dereference --no-dereference --keep-going \
                        --uncompress")
        .options(&[("-f --files-from", Reads), ("-F -e -m", Text)]),
    viewer("pygmentize highlight glow mdcat", Read)
        .options(&[("-l -f -O -P -s -S", Text), ("-o --output", Writes)])
        .only_switches("-g -p"),
    viewer("tr", Ignored).special(printers::tr),
    viewer("stat du df id whoami uname nproc printenv ps uptime tty locale getconf \
            groups", Ignored),
    viewer("which whereis", Ignored).prints(Names),
    viewer("readlink realpath", Ignored)
        .prints(Names)
        .special(printers::real_path)
        .options(&[("--relative-to --relative-base", Text)]),
    viewer("basename dirname", Ignored)
        .needs_no_grant()
        .special(printers::path_part)
        .options(&[("-s --suffix", Text)]),
    viewer("date", Ignored)
        .only_switches("-u -R -j -n --utc --universal --iso-8601 --rfc-3339 --rfc-email")
        .special(printers::numbers)
        .options(&[
            ("-I -v", JoinedText),
            ("-d -r --date --reference", Text),
            ("-f --file", Reads),
            ("-s --set", Opaque),
        ]),
    viewer("seq expr", Ignored).needs_no_grant().special(printers::numbers),
    viewer("echo printf true false test [ pwd sleep yes", Ignored).needs_no_grant(),
    viewer("allowlist checkrein:check checkrein:log checkrein:replay checkrein:schema \
            checkrein:test-command checkrein:status checkrein:trace checkrein:recall \
            checkrein:report", Ignored),
    viewer("checkrein:review checkrein:harvest", Ignored).special(clients::records_with_options),
    tool("checkrein:restore", Ignored).needs_no_grant(),
];

#[rustfmt::skip]
const WRAPPERS: &[Program] = &[
    wrapper("env")
        .special_operands(wrappers::env)
        .options(&[
            ("-u -a -P --argv0", Text),
            ("-S --split-string --unset", AbbreviableText),
            ("-C --chdir", Folder),
            ("--ignore-environment", Switch),
        ]),
    wrapper("xargs")
        .special_operands(wrappers::xargs)
        .options(&[
            ("-I -J -n -P -L -d -s -E -R -S --max-args --max-procs --delimiter --max-chars \
              --process-slot-var", Text),
            ("-i -l -e --replace", JoinedText),
            ("-a --arg-file", Reads),
        ]),
    wrapper("bash sh dash zsh ksh ash").special_operands(wrappers::shell),
    wrapper("exec").options(&[("-a", Text)]).special(wrappers::exec),
    wrapper("timeout").skips_first().options(&[("-s -k --signal --kill-after", Text)]),
    wrapper("nice ionice").options(&[("-n -c -p --adjustment --class --classdata", Text)]),
    wrapper("time").options(&[("-f --format", Text), ("-o --output", Writes)]),
    wrapper("stdbuf").options(&[("-i -o -e --input --output --error", Text)]),
    wrapper("taskset chrt").skips_first(),
    wrapper("pwsh powershell").special_operands(wrappers::powershell),
    open_ended("cmd", Ignored).special(wrappers::cmd),
    wrapper("command nohup setsid unbuffer chronic caffeinate busybox noglob"),
    wrapper("flock")
        .special_operands(wrappers::flock)
        .options(&[("-w -E --timeout --wait --conflict-exit-code", Text)]),
    tool("watch", Script).options_first().needs_no_grant().options(&[("-n --interval", Text)]),
    launcher("sudo doas")
        .special_operands(wrappers::with_assignments)
        .options(&[("-u -g -h -p -C -R -T -U --user --group", Text), ("-D --chdir", Folder)]),
    launcher("cross-env").special_operands(wrappers::with_assignments),
    launcher("npx bunx pnpx uvx npm:exec npm:x pnpm:exec pnpm:dlx yarn:exec yarn:dlx bun:x \
              pipx:run")
        .options(&[
            ("-p -w --package --workspace --from --with --python --spec", Text),
            ("-c --call", Runs),
        ]),
    launcher("uv:run poetry:run pipenv:run pdm:run hatch:run rye:run bundle:exec pixi:run \
              devbox:run volta:run conda:run mamba:run micromamba:run asdf:exec pyenv:exec \
              rbenv:exec")
        .options(&[
            ("-p -w -n -e --with --python --project --package --extra --group --name \
              --environment", Text),
            ("--env-file", Loads),
            ("--directory", Folder),
        ]),
    launcher("direnv:exec rustup:run").skips_first(),
    open_ended("mise:exec mise:x nix:develop nix:shell nix-shell fnm:exec doppler:run op:run \
                infisical:run aws-vault:exec flox:activate", Ignored)
        .special(wrappers::after_separator),
    launcher("xcrun arch winpty wsl")
        .options(&[("-sdk --sdk -arch -d -u --distribution --user", Text)]),
    launcher("dotenv").special_operands(wrappers::dotenv).options(&[("-e -f -v -p --file", Text)]),
    launcher("strace ltrace").options(&[("-e -p -s", Text), ("-o", Writes)]),
    launcher("parallel")
        .special_operands(wrappers::parallel)
        .options(&[("-j -n -N -I --jobs", Text)]),
    open_ended("script", Ignored)
        .options_first()
        .special(wrappers::script)
        .options(&[("-c --command", Runs)]),
    open_ended("su fish", Ignored).options(&[("-c --command", Runs)]),
];

#[rustfmt::skip]
const FILE_TOOLS: &[Program] = &[
    tool("rm", Removed).special(copying::rm),
    tool("unlink rimraf", Deleted),
    tool("rmdir trash trash-put", Removed),
    tool("shred", Replaced).options(&[("-n -s --iterations --size", Text)]),
    tool("mkdir", NewFolders).options(&[("-m --mode", Text)]),
    tool("touch", Written).options(&[("-r -d -t --reference --date", Text)]),
    tool("truncate", Replaced).options(&[("-s -r --size --reference", Text)]),
    tool("tee sponge", Replaced).checks_with("-a --append").prints(AllLines),
    tool("mkfifo", Written).options(&[("-m --mode", Text)]),
    tool("chmod chown chgrp chattr chflags", Ignored).special(copying::change_mode),
    tool("cp mv ln link install ditto", Ignored)
        .special(copying::copy)
        .options(&[
            ("-S -m -o -g --suffix --mode --owner --group", Text),
            ("-t --target-directory", AbbreviableText),
            ("--symbolic --symbolic-link --link --no-target-directory --parents", Switch),
            ("--strip-program", Runs),
        ]),
    open_ended("scp", Ignored)
        .special(copying::copy)
        .options(&[("-c -F -i -J -l -o -P", Text), ("-S", Runs)]),
    open_ended("rsync", Ignored)
        .special(copying::copy)
        .options(&[
            ("--exclude --include --filter --exclude-from", Text),
            ("-e --rsh", Runs),
            ("--log-file", Writes),
        ]),
    tool("dd", Ignored).special(copying::dd),
    tool("mktemp", Ignored)
        .special(printers::mktemp)
        .options(&[("-p --suffix", Text), ("--tmpdir", JoinedText)]),
    tool("shuf", Read)
        .options(&[("-n -i --head-count --input-range", Text), ("-o --output", Writes)]),
    tool("iconv", Read).options(&[("-f -t --from-code --to-code", Text), ("-o --output", Writes)]),
    open_ended("split csplit", InputThenOutput)
        .options(&[("-a -b -l -n -C", Text), ("--filter", Runs)]),
    tool("gzip gunzip bzip2 bunzip2 xz unxz zstd", Edited)
        .checks_with("-c -l -t --stdout --list --test")
        .options(&[("-o", Writes)]),
    tool("dos2unix unix2dos", Edited),
    tool("sd", Edited).skips_first().checks_with("-p --preview"),
    open_ended("patch", Edited)
        .checks_with("--dry-run")
        .special(archives::patch)
        .options(&[
            ("-p -F -z --strip", Text),
            ("-i --input", Reads),
            ("-o -r --output --reject-file", Writes),
            ("-d --directory", Folder),
        ]),
    open_ended("tar bsdtar", Ignored).special(archives::tar),
    open_ended("zip", Ignored).special(archives::zip),
    open_ended("unzip", Ignored).special(archives::unzip).options(&[("-d -x -P", Text)]),
    open_ended("vi vim nvim ex ed nano emacs", Edited)
        .options(&[("-c -u -S --cmd --eval", Opaque)]),
];

#[rustfmt::skip]
const INTERPRETERS: &[Program] = &[
    open_ended("python pypy", Ignored)
        .options_first()
        .special(inline::interpreter)
        .options(&[("-c -m -W -X", Text)]),
    open_ended("node nodejs tsx ts-node", Ignored)
        .options_first()
        .special(inline::interpreter)
        .options(&[
            ("-e -p -pe -r --eval --print --require --import --loader --input-type", Text),
            ("--env-file --env-file-if-exists", Loads),
        ]),
    open_ended("perl ruby", Read)
        .options_first()
        .skips_first_unless("-e -E")
        .edits_with("-i")
        .special(inline::interpreter)
        .options(&[("-e -E -I -r", Text), ("-i -M -m -F -x -C", JoinedText)]),
    open_ended("php lua Rscript", Ignored)
        .options_first()
        .special(inline::interpreter)
        .options(&[("-r -e", Text)]),
    open_ended("deno:eval", Ignored).special(inline::operand_is_code),
];

#[rustfmt::skip]
const FORMATTERS: &[Program] = &[
    open_ended("prettier", Read)
        .edits_with("-w --write")
        .options(&[
            ("--config --ignore-path --parser --plugin --log-level --tab-width --print-width \
              --prose-wrap --trailing-comma --stdin-filepath", Text),
        ]),
    open_ended("eslint stylelint markdownlint markdownlint-cli2 ruff:check biome:check biome:lint \
                biome:format", Read)
        .edits_with("--fix --write")
        .options(&[
            ("-c -f --config --ext --format --rule --max-warnings --ignore-path --ignore-pattern \
              --select --ignore --output-format", Text),
            ("-o --output-file", Writes),
        ]),
    open_ended("gofmt goimports shfmt", Read).edits_with("-w").options(&[("-r -i", Text)]),
    open_ended("codespell misspell typos", Read)
        .edits_with("-w --write-changes")
        .options(&[("-L -S -I --skip --config", Text)]),
    open_ended("clang-format autopep8 yapf", Read).edits_with("-i --in-place"),
    open_ended("black isort rustfmt mdformat ruff:format", Edited)
        .checks_with("--check --diff --check-only")
        .options(&[
            ("-l -t --line-length --target-version --config --config-path --edition --profile \
              --exclude", Text),
        ]),
];

#[rustfmt::skip]
const OTHERS: &[Program] = &[
    open_ended("curl", Ignored)
        .special(clients::curl)
        .options(&[
            ("-H -X -A -u -e -m -w -x -b -d -F --header --request --user --max-time --write-out \
              --data --data-binary --data-urlencode --json --form", Text),
            ("-T -K --upload-file --config", Reads),
            ("-o -D -c --output --dump-header --cookie-jar --trace --stderr", Writes),
        ]),
    open_ended("wget", Ignored)
        .special(clients::wget)
        .options(&[
            ("-P --directory-prefix --header", Text),
            ("-i --input-file --post-file --body-file", Reads),
            ("-O -o -a --output-document --output-file --append-output", Writes),
        ]),
    open_ended("openssl", Ignored).options(&[("-in -key -inkey", Reads), ("-out -keyout", Writes)]),
    open_ended("gh", Ignored)
        .special(clients::gh)
        .options(&[
            ("-b -t -m -f -F -R --field --body --title --env-file --repo", Text),
            ("--body-file --notes-file --input", Reads),
        ]),
    open_ended("docker:cp podman:cp kubectl:cp", Ignored)
        .special(clients::container_copy)
        .options(&[("-c -n", Text)]),
    open_ended("jj", Ignored)
        .special(jj::jj)
        .options(&[
            ("-r -R -m -f -t -c -T --revision --revisions --repository --message --from --to \
              --into --changes-in --template", Text),
        ]),
    open_ended("pandoc", Read)
        .options(&[
            ("-f -t -M -V --from --to --metadata --variable", Text),
            ("-o --output", Writes),
        ]),
    open_ended("rename prename", Removed).skips_first(),
    open_ended("cargo", Ignored).special(clients::cargo).options(&[("--config", Opaque)]),
    open_ended("go", Ignored).options(&[("-exec -toolexec -vettool", Runs)]),
    open_ended("npm:test npm:run npm:t npm:start", Ignored)
        .options(&[("--script-shell", Runs), ("--node-options", Opaque)]),
    open_ended("npm:version yarn:version pnpm:version", Ignored).special(clients::version),
    open_ended("pre-commit:uninstall prek:uninstall lefthook:uninstall husky:uninstall", Ignored)
        .special(clients::removes_hooks),
    open_ended("checkrein:memory", Ignored)
        .special(clients::promotes)
        .options(&[("--to --source", Text)]),
    open_ended("checkrein:start", Ignored).options(&[("--title", Text), ("--file", Reads)]),
    tool("apply_patch applypatch", Ignored).needs_no_grant().special(archives::agent_patch),
    open_ended("codex copilot gemini cursor-agent", Ignored).special(clients::other_client),
    open_ended(clients::KEY_SENDERS, Ignored).special(clients::prompts),
    open_ended("claude claude-code", Ignored)
        .special(clients::claude)
        .options(&[
            ("--settings --setting-sources --session-id --model --agent --append-system-prompt \
              --system-prompt --output-format", Text),
        ]),
];
