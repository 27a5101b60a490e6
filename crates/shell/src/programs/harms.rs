//! Commands that destroy something beyond this machine's files, or print a credential. To add one,
//! add a row.

use crate::danger::{Harm, HarmKind, Secret};
use crate::effect::Effect;
use crate::invocation::{Invocation, is_flag};
use crate::programs::{Call, queries};
use crate::text::listed;
use crate::walk::Stream;
use crate::{programs, value};

#[derive(Clone, Copy)]
enum Consequence {
    Remote(&'static str),
    Data(&'static str),
    PrintsToken,
}

use Consequence::{Data, PrintsToken, Remote};

const DROPS_DATA: &str = "drop, empty or reset a database";
const DATABASE: Consequence = Data(DROPS_DATA);
const INFRASTRUCTURE: Consequence = Data("destroy infrastructure");
const CLUSTER: Consequence = Data("delete objects of a cluster");
const VOLUMES: Consequence = Data("delete volumes");
const STORAGE: Consequence = Data("delete stored objects");
const DISK: Consequence = Data("format or erase a disk");
const REPOSITORY: Consequence = Remote("delete a repository");
const RELEASE: Consequence = Remote("delete a release");
const APPROVAL: Consequence = Remote("approve a pull request");
const HISTORY: Consequence = Remote("rewrite the history wholesale");
const BRANCHES: Consequence = Remote("delete branches on a remote");

/// Each row has programs, their commands, and the consequence of those commands. A command is
/// matched like an entry of `[never] run`.
#[rustfmt::skip]
const ROWS: &[(&str, &[&str], Consequence)] = &[
    ("git", &["push --mirror", "push --prune"], BRANCHES),
    ("git", &["filter-repo", "filter-branch", "rebase --root"], HISTORY),
    ("git-filter-repo bfg", &[""], HISTORY),
    ("gh", &["pr close --delete-branch", "pr close -d"], BRANCHES),
    ("gh", &["pr merge --admin"], Remote("merge a pull request past its branch's protection")),
    ("gh", &["pr review --approve", "pr review -a"], APPROVAL),
    ("glab", &["mr approve"], APPROVAL),
    ("gh glab", &["repo delete"], REPOSITORY),
    ("hub", &["delete"], REPOSITORY),
    ("gh glab hub", &["release delete", "release delete-asset"], RELEASE),

    ("dropdb pg_dropcluster", &[""], DATABASE),
    ("mysqladmin mariadb-admin", &["drop"], DATABASE),
    ("pg_restore", &["--clean", "-c"], DATABASE),
    ("mongorestore", &["--drop"], DATABASE),
    ("prisma", &["migrate reset", "db push --force-reset", "db push --accept-data-loss"], DATABASE),
    ("drizzle-kit", &["push* --force"], DATABASE),
    ("atlas", &["schema clean", "schema apply --auto-approve"], DATABASE),
    ("mikro-orm", &["schema:drop", "schema:fresh", "migration:fresh"], DATABASE),
    ("goose", &["reset", "?* ?* reset", "down-to 0"], DATABASE),
    ("migrate", &["drop", "down -all"], DATABASE),
    ("sea-orm-cli", &["migrate fresh", "migrate reset", "migrate refresh"], DATABASE),
    ("graphile-migrate", &["reset"], DATABASE),
    (
        "ace",
        &["migration:fresh", "migration:reset", "migration:refresh", "db:wipe", "db:truncate"],
        DATABASE,
    ),
    ("flask", &["db downgrade base"], DATABASE),
    ("pscale", &["database delete", "branch delete"], DATABASE),
    ("neon neonctl", &["databases delete", "branches delete", "projects delete"], DATABASE),
    (
        "rails rake",
        &["db:drop*", "db:reset*", "db:purge*", "db:truncate_all", "db:schema:load*",
          "db:migrate:reset", "db:seed:replant"],
        DATABASE,
    ),
    ("manage.py django-admin", &["flush", "reset_db", "migrate ?* zero"], DATABASE),
    ("artisan", &["migrate:fresh", "migrate:reset", "migrate:refresh", "db:wipe"], DATABASE),
    ("console", &["doctrine:database:drop", "doctrine:schema:drop"], DATABASE),
    ("alembic", &["downgrade base"], DATABASE),
    ("flyway", &["clean"], DATABASE),
    ("liquibase", &["drop-all", "dropAll"], DATABASE),
    ("sequelize sequelize-cli", &["db:drop", "db:migrate:undo:all"], DATABASE),
    ("typeorm", &["schema:drop"], DATABASE),
    ("knex", &["migrate:rollback --all"], DATABASE),
    ("mix", &["ecto.drop", "ecto.reset"], DATABASE),
    ("dotnet", &["ef database drop"], DATABASE),
    ("diesel sqlx", &["database drop", "database reset"], DATABASE),
    ("dbmate", &["drop"], DATABASE),
    ("supabase", &["db reset", "projects delete"], DATABASE),
    ("heroku", &["pg:reset"], DATABASE),
    ("turso", &["db destroy"], DATABASE),
    ("wrangler", &["d1 delete"], DATABASE),
    (
        "aws",
        &["rds delete-db-instance", "rds delete-db-cluster", "dynamodb delete-table"],
        DATABASE,
    ),
    ("gcloud", &["sql ?* delete"], DATABASE),

    (
        "terraform tofu terragrunt",
        &["destroy", "apply -destroy", "apply --destroy", "run-all destroy"],
        INFRASTRUCTURE,
    ),
    ("pulumi cdk cdktf", &["destroy", "down"], INFRASTRUCTURE),
    ("serverless sls sst", &["remove"], INFRASTRUCTURE),
    (
        "aws",
        &["cloudformation delete-stack", "ec2 terminate-instances", "eks delete-cluster"],
        INFRASTRUCTURE,
    ),
    (
        "gcloud",
        &["projects delete", "compute instances delete", "container clusters delete"],
        INFRASTRUCTURE,
    ),
    ("az", &["group delete", "aks delete", "vm delete"], INFRASTRUCTURE),
    ("heroku", &["apps:destroy"], INFRASTRUCTURE),
    ("fly flyctl", &["apps destroy"], INFRASTRUCTURE),
    ("kubectl oc", &["delete", "replace --force", "apply --prune"], CLUSTER),
    ("helm", &["uninstall", "delete", "del", "un"], CLUSTER),
    ("eksctl", &["delete"], CLUSTER),
    (
        "docker podman",
        &["volume rm", "volume remove", "volume prune", "system prune --volumes", "system reset",
          "compose down -v", "compose down --volumes"],
        VOLUMES,
    ),
    ("docker-compose podman-compose", &["down -v", "down --volumes"], VOLUMES),
    ("aws", &["ec2 delete-volume"], VOLUMES),
    ("gcloud", &["compute disks delete"], VOLUMES),
    ("fly flyctl", &["volumes destroy"], VOLUMES),
    ("lvremove vgremove pvremove", &[""], VOLUMES),
    ("zfs zpool", &["destroy"], VOLUMES),
    ("aws", &["s3 rb", "s3 rm --recursive", "s3api delete-bucket"], STORAGE),
    ("gsutil", &["rb", "rm -r"], STORAGE),
    ("gcloud", &["storage rm -r", "storage rm --recursive", "storage buckets delete"], STORAGE),
    ("rclone", &["purge", "delete"], STORAGE),
    ("mkfs mke2fs mkswap mkdosfs mkntfs newfs blkdiscard", &[""], DISK),
    ("wipefs", &["-a*", "--all", "-o", "--offset"], DISK),
    ("sgdisk", &["-Z", "-z", "--zap*", "-o", "--clear"], DISK),
    ("parted", &["?* mklabel", "?* rm"], DISK),
    ("diskutil", &["erase*", "zeroDisk", "secureErase", "partitionDisk", "reformat"], DISK),
    ("cryptsetup", &["luksFormat", "erase"], DISK),

    (
        "gh",
        &["auth token", "auth status --show-token", "auth status -t", "auth git-credential get"],
        PrintsToken,
    ),
    ("glab", &["auth status --show-token", "auth status -t", "config get token"], PrintsToken),
    ("git", &["credential fill", "credential-* get"], PrintsToken),
    (
        "gcloud",
        &["auth print-*-token", "auth application-default print-access-token",
          "secrets versions access"],
        PrintsToken,
    ),
    (
        "aws",
        &["configure export-credentials", "configure get *secret_access_key",
          "configure get *session_token", "ecr get-login*", "ecr get-authorization-token",
          "eks get-token", "sts get-session-token", "sts assume-role",
          "codeartifact get-authorization-token", "secretsmanager get-secret-value"],
        PrintsToken,
    ),
    ("az", &["account get-access-token", "keyvault secret show"], PrintsToken),
    ("kubectl oc", &["config view --raw", "create token", "whoami -t"], PrintsToken),
    ("security", &["find-*-password -w", "find-*-password -g", "dump-keychain -d"], PrintsToken),
    ("secret-tool", &["lookup"], PrintsToken),
    ("vault", &["print token"], PrintsToken),
    ("heroku", &["auth:token"], PrintsToken),
    ("fly flyctl", &["auth token"], PrintsToken),
    ("op", &["read", "item get --reveal"], PrintsToken),
    ("gpg", &["--export-secret-*"], PrintsToken),
];

/// Tells whether a text in some query language destroys data.
type Language = fn(&str) -> bool;

/// Clients that run the statements in their arguments, on their input, or in a file after `-f`.
#[rustfmt::skip]
const CLIENTS: &[(&str, Language)] = &[
    (
        "psql pgcli mysql mariadb mycli sqlite3 litecli duckdb sqlcmd sqlplus clickhouse \
         clickhouse-client cockroach cqlsh usql bq snowsql turso wrangler prisma supabase",
        queries::sql_destroys,
    ),
    ("mongo mongosh", queries::mongo_destroys),
    ("redis-cli valkey-cli", queries::redis_destroys),
];

/// Programs that take the name of a script or a package's command as their first word.
const STARTS_BY_NAME: &str = "pnpm yarn bun python php ruby node";
/// Programs that start a command in a container or on another machine.
const REACH_ELSEWHERE: &str = "docker podman docker-compose podman-compose kubectl oc ssh heroku";

fn is_dry_run(invocation: &Invocation) -> bool {
    // The flag may be given more than once, and the last one decides. A value that is not known may
    // turn it off.
    let mut flags = invocation
        .arguments
        .iter()
        .filter_map(|word| word.strip_prefix("--dry-run"));
    let is_dry = flags.next_back().is_some_and(|value| {
        value.is_empty() || listed("=true =1 =client =server =all", &value.to_lowercase())
    });
    let only_tells = |word: &String| listed("--dryrun --analyze --help -help --version", word);
    is_dry
        || invocation.arguments.iter().any(only_tells)
        || invocation.arguments.last().is_some_and(|word| word == "-h")
}

/// `mkfs.ext4` is `mkfs`.
fn row_name(invocation: &Invocation) -> &str {
    if invocation.name().starts_with("mkfs.") {
        "mkfs"
    } else {
        invocation.name()
    }
}

fn consequence_in_rows(invocation: &Invocation) -> Option<Consequence> {
    let is_meant = |command: &&str| {
        let words = [invocation.name()]
            .into_iter()
            .chain(command.split_whitespace());
        invocation.is_bounded_by(&words.map(str::to_owned).collect::<Vec<_>>())
    };
    let name = row_name(invocation);
    let (.., consequence) = ROWS
        .iter()
        .find(|(programs, commands, _)| listed(programs, name) && commands.iter().any(is_meant))?;
    Some(*consequence)
}

/// What a request to GitHub's API does, by `gh api` or by a plain client.
fn consequence_in_request(invocation: &Invocation) -> Option<Consequence> {
    let words = invocation.words();
    let has = |text: &str| words.iter().any(|word| word.contains(text));
    let is_request = match invocation.name() {
        "gh" => words.first() == Some(&"api"),
        "curl" | "wget" | "http" | "xh" => has("api.github.com") || has("/api/v3/"),
        _ => false,
    };
    if !is_request {
        return None;
    }
    let approves =
        |word: &&str| word.contains("event") && word.replace("APPROVED", "").contains("APPROVE");
    if words.iter().any(approves) {
        return Some(APPROVAL);
    }
    let is_delete = |word: &&str| {
        word.trim_start_matches("-X")
            .trim_start_matches("--method=")
            .trim_start_matches("--request=")
            .eq_ignore_ascii_case("DELETE")
    };
    if !words.iter().any(is_delete) {
        return has("deleteRef(").then_some(BRANCHES);
    }
    let path = words
        .iter()
        .find_map(|word| word.split_once("repos/"))?
        .1
        .trim_end_matches('/');
    match path.splitn(3, '/').nth(2) {
        None => Some(REPOSITORY),
        Some(rest) if rest.starts_with("releases/") => Some(RELEASE),
        Some(rest) if rest.starts_with("git/refs/") => Some(BRANCHES),
        Some(rest) if rest.ends_with("/protection") => Some(Remote("remove a branch's protection")),
        Some(_) => None,
    }
}

fn consequence_in_statements(call: &Call, invocation: &Invocation) -> Option<Consequence> {
    let (_, destroys) = CLIENTS
        .iter()
        .find(|(programs, _)| listed(programs, invocation.name()))?;
    let words = &invocation.arguments;
    let is_scratch = |word: &String| word == ":memory:" || word.starts_with("/tmp/");
    if listed("sqlite3 duckdb", invocation.name())
        && words
            .iter()
            .find(|word| !is_flag(word))
            .is_none_or(is_scratch)
    {
        return None;
    }
    let disk = call.walker.surroundings.disk;
    let mut texts = match &call.walker.input {
        Stream::Text(text) => vec![text.to_string()],
        Stream::File(file) => Vec::from_iter(disk.text(file)),
        _ => Vec::new(),
    };
    for (index, word) in words.iter().enumerate() {
        // An option's value may be joined to it.
        let text = match word.split_once('=') {
            Some((option, text)) if option.starts_with("--") && !option.contains(' ') => text,
            _ if word.starts_with('-') && !word.starts_with("--") => {
                word.get(2..).unwrap_or_default()
            }
            _ => word,
        };
        let follows_file_option = index
            .checked_sub(1)
            .and_then(|before| words.get(before))
            .is_some_and(|before| listed("-f -i --file", before));
        if follows_file_option || word.starts_with("--file=") {
            texts.extend(call.text_on_disk(text));
        }
        texts.push(text.to_owned());
    }
    texts.iter().any(|text| destroys(text)).then_some(DATABASE)
}

/// The harm that statements do, when they reach a database by some other way than a command.
pub fn harm_of_sql(sql: &str) -> Option<Harm> {
    queries::sql_destroys(sql).then_some(Harm {
        kind: HarmKind::Data,
        what: DROPS_DATA,
    })
}

/// The command that `pnpm prisma …` or `python manage.py …` starts.
fn started_by_name(invocation: &Invocation) -> Option<Invocation> {
    if !listed(STARTS_BY_NAME, invocation.name()) {
        return None;
    }
    let words = invocation.words();
    let rest = words
        .iter()
        .skip_while(|word| is_flag(word) || **word == "run");
    Invocation::of_entry(&rest.map(|word| (*word).to_owned()).collect::<Vec<_>>())
}

/// Follows the command that `ssh`, `docker exec` or the like runs elsewhere. Their own options all
/// differ, so the command is found by a known program's name, or else taken to be the last
/// argument.
fn follow_elsewhere(call: &mut Call) {
    let words = call.invocation.arguments.clone();
    let skipped = match call.invocation.name() {
        "ssh" => 0,
        _ => words
            .iter()
            .position(|word| listed("exec run", word))
            .unwrap_or(words.len()),
    };
    let words = words.get(skipped..).unwrap_or_default();
    let is_program = |word: &String| {
        let name = crate::families::plain_name(word);
        listed("sh bash npx bundle", name)
            || listed(STARTS_BY_NAME, name)
            || CLIENTS.iter().any(|(programs, _)| listed(programs, name))
            || ROWS.iter().any(|(programs, ..)| listed(programs, name))
    };
    let state = call.state.clone();
    call.walker.elsewhere(|walker| {
        // A container is often named after its program, as in `docker exec mysql mysql`, so the
        // second such word is tried too.
        for (start, _) in words
            .iter()
            .enumerate()
            .filter(|(_, word)| is_program(word))
            .take(2)
        {
            programs::start(walker, words.get(start..).unwrap_or_default(), &state);
        }
        if let Some(line) = words
            .last()
            .filter(|line| line.contains(' ') && !words.iter().any(is_program))
        {
            walker.probable_shell(line, &state);
        }
    });
}

pub fn describe(call: &mut Call) {
    if listed(REACH_ELSEWHERE, call.invocation.name()) {
        follow_elsewhere(call);
    }
    let inner = started_by_name(&call.invocation);
    let invocation = inner.as_ref().unwrap_or(&call.invocation);
    let consequence = consequence_in_rows(invocation)
        .or_else(|| consequence_in_request(invocation))
        .or_else(|| consequence_in_statements(call, invocation));
    match consequence {
        Some(_) if is_dry_run(invocation) => {}
        Some(Remote(what)) => call.walker.emit(Effect::Harms(Harm {
            kind: HarmKind::Remote,
            what,
        })),
        Some(Data(what)) => call.walker.emit(Effect::Harms(Harm {
            kind: HarmKind::Data,
            what,
        })),
        Some(PrintsToken) => {
            let token = Secret::Token(value::shown(&invocation.title()));
            call.walker.prints(vec![token]);
        }
        None => {}
    }
}
