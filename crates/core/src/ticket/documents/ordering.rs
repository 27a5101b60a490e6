//! The order that a list of tasks implies: Spec Kit's phases and `[P]`, Kiro's waves, and ranges.

use serde_json::Value;

use crate::ticket::documents::tasks::{Task, key};

/// Stands between the two ends of a range, until the whole list is known.
pub const RANGE: char = '…';

/// `phases` has, for each task, how many headings of a phase or a wave stand above it.
pub fn complete(tasks: &mut [Task], phases: &[usize], page: &str) {
    spell_out_ranges(tasks);
    let waves = waves(page);
    let has_phases = phases.iter().any(|phase| *phase > 0);
    let is_parallel = |task: &Task| task.text.starts_with("[P]") || task.text.contains(" [P] ");
    // Spec Kit numbers its tasks T001, T002 and so on.
    let is_spec_kit = tasks.iter().any(is_parallel)
        || (has_phases && tasks.iter().all(|task| task.id.starts_with("T0")));
    let mut step = 0;
    let mut previous = None;
    for (task, phase) in tasks.iter_mut().zip(phases) {
        let may_overlap = !is_spec_kit || is_parallel(task);
        step += usize::from(!may_overlap || previous != Some((*phase, true)));
        previous = Some((*phase, may_overlap));
        task.step = if waves.is_empty() {
            Some(step)
        } else {
            waves.iter().position(|wave| wave.contains(&key(&task.id)))
        };
    }
}

fn spell_out_ranges(tasks: &mut [Task]) {
    let ids: Vec<_> = tasks.iter().map(|task| task.id.clone()).collect();
    let position = |id: &str| ids.iter().position(|own| key(own) == key(id));
    for task in tasks
        .iter_mut()
        .filter(|task| task.depends_on.iter().any(|id| id.contains(RANGE)))
    {
        let spelt_out = |entry: &String| {
            let range = entry
                .split_once(RANGE)
                .and_then(|(first, last)| ids.get(position(first)?..=position(last)?));
            // An end that is no task stays, and is reported.
            range.filter(|range| !range.is_empty()).map_or_else(
                || entry.split(RANGE).map(str::to_owned).collect(),
                <[String]>::to_vec,
            )
        };
        task.depends_on = task.depends_on.iter().flat_map(spelt_out).collect();
    }
}

/// Kiro ends its list with a block of JSON: `{"waves": [{"tasks": ["1.1", "1.2"]}]}`.
fn waves(page: &str) -> Vec<Vec<String>> {
    let blocks = page
        .split("```json")
        .skip(1)
        .filter_map(|rest| rest.split("```").next());
    let graph = blocks
        .filter_map(|block| serde_json::from_str::<Value>(block).ok())
        .find(|graph| graph.get("waves").is_some());
    let list = |value: &Value, name: &str| {
        value
            .get(name)
            .and_then(Value::as_array)
            .cloned()
            .unwrap_or_default()
    };
    let keys = |wave: &Value| {
        list(wave, "tasks")
            .iter()
            .map(|id| key(id.to_string().trim_matches('"')))
            .collect()
    };
    list(&graph.unwrap_or_default(), "waves")
        .iter()
        .map(keys)
        .collect()
}
