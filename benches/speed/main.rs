//! Prints the rows of `docs/performance.md`, and some more. Start it with `benches/run`.

#![allow(clippy::unwrap_used, clippy::indexing_slicing, clippy::panic)]

mod commands;
mod docs;
mod drift;
mod growth;
mod history;
mod hooks;
mod projects;
mod ranking;
mod recall;
mod secrets;
mod stopwatch;
mod team;
mod test_runs;
mod tests_in_history;

fn main() {
    let wanted: Vec<_> = std::env::args()
        .skip(1)
        .filter(|word| !word.starts_with('-'))
        .collect();
    let parts: [(&str, fn()); 27] = [
        ("guard", hooks::read_only),
        ("write", hooks::writing),
        ("conversation", hooks::conversation),
        ("large", hooks::large),
        ("store", hooks::store),
        ("shell", hooks::shell_line),
        ("commit", commands::commit),
        ("lint", commands::lint),
        ("undo", commands::undo),
        ("report", team::report),
        ("branches", team::branches),
        ("release", team::release),
        ("ticket", team::large_ticket),
        ("pages", recall::on_pages),
        ("recall", recall::speed),
        ("wide", growth::wide_commands),
        ("age", growth::age),
        ("policies", growth::policies),
        ("check", growth::check),
        ("ranking", ranking::quality),
        ("docs", docs::speed),
        ("drift", drift::quality),
        ("tests", tests_in_history::quality),
        ("outcomes", test_runs::quality),
        ("masking", secrets::speed),
        ("secrets", secrets::in_history),
        ("outputs", secrets::in_outputs),
    ];
    println!("| Work | checkrein | Beside | Ratio |\n|---|---|---|---|");
    for (name, run) in parts {
        if wanted.is_empty() || wanted.iter().any(|word| word == name) {
            run();
        }
    }
}

fn row(work: &str, ours: f64, peer: &str, theirs: f64) {
    let digits = |ms: f64| {
        if ms < 100.0 {
            format!("{ms:.2} ms")
        } else {
            format!("{ms:.0} ms")
        }
    };
    let ratio = ours / theirs;
    let places = if ratio < 0.1 { 3 } else { 2 };
    println!(
        "| {work} | {} | {peer} {} | {ratio:.places$} |",
        digits(ours),
        digits(theirs)
    );
}
