//! The order in which tasks are done. Beside what each says that it depends on, the list's layout
//! implies an order: Spec Kit's phases and `[P]`, and Kiro's waves.

use std::collections::BTreeMap;
use std::iter::{Flatten, Peekable};
use std::ops::RangeInclusive;
use std::vec::IntoIter;

use serde_json::Value;

use crate::ticket::documents::tasks::{Task, key};

/// Stands between the two ends of a range. Ranges are kept whole, since spelling them out could
/// take memory in the square of the list's length.
pub const RANGE: char = '…';

/// The tasks' positions, each after what it depends on, and then the positions of those that are
/// left because they wait on a cycle.
pub fn order(tasks: &[Task]) -> (Vec<usize>, Vec<usize>) {
    let positions = Positions::of(tasks);
    // Two tasks with one id count as one, at the position of the first.
    let firsts: Vec<_> = tasks
        .iter()
        .filter_map(|task| positions.of_id(&task.id))
        .collect();
    let mut waiting = Vec::new();
    for (position, task) in tasks.iter().enumerate() {
        let entries = task.depends_on.iter().chain(&task.comes_after);
        let ranges: Vec<_> = entries
            .filter_map(|entry| firsts.get(positions.named_by(entry)?))
            .collect();
        waiting.push(Waiting {
            position,
            step: task.step,
            needs: ranges.into_iter().flatten().peekable(),
        });
    }
    let mut ordered = Vec::new();
    let mut is_done = vec![false; tasks.len()];
    loop {
        let lowest = waiting.iter().filter_map(|task| task.step).min();
        let ready: Vec<_> = waiting
            .extract_if(.., |task| {
                task.step <= lowest && task.has_all_it_needs(&is_done)
            })
            .map(|task| task.position)
            .collect();
        if ready.is_empty() {
            return (ordered, waiting.iter().map(|task| task.position).collect());
        }
        for position in &ready {
            if let Some(is_done) = firsts.get(*position).and_then(|at| is_done.get_mut(*at)) {
                *is_done = true;
            }
        }
        ordered.extend(ready);
    }
}

/// A task that has no place in the order yet.
struct Waiting<'a> {
    position: usize,
    step: Option<usize>,
    /// The positions of the tasks that it may still be waiting for.
    needs: Peekable<Flatten<IntoIter<&'a [usize]>>>,
}

impl Waiting<'_> {
    /// The tasks that are done are dropped from `needs`, so that no later round looks at them
    /// again.
    fn has_all_it_needs(&mut self, is_done: &[bool]) -> bool {
        while self
            .needs
            .next_if(|at| is_done.get(**at) == Some(&true))
            .is_some()
        {}
        self.needs.peek().is_none()
    }
}

/// Gives each task the step that the page's layout implies. `phases` has, for each task, how many
/// headings of a phase or a wave stand above it.
pub fn complete(tasks: &mut [Task], phases: &[usize], page: &str) {
    split_broken_ranges(tasks);
    match waves(page, tasks) {
        Some(waves) => follow_waves(tasks, &waves),
        None => follow_phases(tasks, phases),
    }
}

/// Makes the second task of each pair wait for the first. If the list would then hold a cycle,
/// nothing is changed, since the author did not state these pairs as dependencies.
pub fn imply(tasks: &mut [Task], pairs: &[(usize, usize)]) {
    if pairs.is_empty() {
        return;
    }
    let mut changed = tasks.to_vec();
    for (earlier, later) in pairs {
        if let (Some(earlier), Some(later)) = (tasks.get(*earlier), changed.get_mut(*later)) {
            later.comes_after.insert(earlier.id.clone());
        }
    }
    let (_, stuck) = order(&changed);
    if stuck.is_empty() {
        tasks.swap_with_slice(&mut changed);
    }
}

fn follow_phases(tasks: &mut [Task], phases: &[usize]) {
    let has_phases = phases.iter().any(|phase| *phase > 0);
    let is_parallel = |task: &Task| task.text.starts_with("[P]") || task.text.contains(" [P] ");
    // Spec Kit numbers its tasks T001, T002 and so on.
    let is_spec_kit = tasks.iter().any(is_parallel)
        || (has_phases && tasks.iter().all(|task| task.id.starts_with("T0")));
    let mut step = 0;
    // The phase of the task above, if that task may share its step.
    let mut shareable = None;
    for (task, phase) in tasks.iter_mut().zip(phases) {
        let may_overlap = !is_spec_kit || is_parallel(task);
        if !may_overlap || shareable != Some(phase) {
            step += 1;
        }
        shareable = may_overlap.then_some(phase);
        task.step = Some(step);
    }
}

fn follow_waves(tasks: &mut [Task], waves: &Waves) {
    for task in tasks.iter_mut() {
        task.step = wave_of(&task.id, waves);
    }
    let mut pairs = Vec::new();
    for (index, task) in tasks.iter().enumerate() {
        if task.step.is_none() {
            pairs.extend(pairs_outside_the_waves(tasks, index, task));
        }
    }

    imply(tasks, &pairs);
}

/// A wave that names `2` also holds `2.1`, unless another wave names that.
fn wave_of(id: &str, waves: &Waves) -> Option<usize> {
    let key = key(id);
    let mut name = key.as_str();
    while !waves.contains_key(name) {
        name = name.rsplit_once('.')?.0;
    }
    waves.get(name).copied()
}

/// The pairs of an earlier and a later task that place a task which is in no wave. Kiro leaves out
/// checkpoints, and the tasks that only head a group.
fn pairs_outside_the_waves(tasks: &[Task], own: usize, task: &Task) -> Vec<(usize, usize)> {
    let prefix = format!("{}.", task.id);
    let all = || tasks.iter().enumerate();
    let parts: Vec<_> = all()
        .filter(|(_, other)| other.id.starts_with(&prefix))
        .map(|(part, _)| (part, own))
        .collect();
    if !parts.is_empty() {
        return parts;
    }
    // A task with no file is left for a person, so waiting for it would stop a run that the waves
    // let through.
    let is_work = |task: &Task| task.step.is_some() || task.writes().next().is_some();
    let is_own_group = |other: &Task| task.id.starts_with(&format!("{}.", other.id));
    let mut pairs: Vec<_> = all()
        .take(own)
        .filter(|(_, other)| is_work(other) && !is_own_group(other))
        .map(|(above, _)| (above, own))
        .collect();
    if is_work(task) {
        let last_wave_above = tasks.iter().take(own).filter_map(|other| other.step).max();
        let later = all().filter(|(_, other)| other.step > last_wave_above);
        pairs.extend(later.map(|(below, _)| (own, below)));
    }
    pairs
}

/// Where each task stands in its list. Of two with one id, the first counts.
pub struct Positions(BTreeMap<String, usize>);

impl Positions {
    pub fn of(tasks: &[Task]) -> Self {
        let mut positions = BTreeMap::new();
        for (position, task) in tasks.iter().enumerate() {
            positions.entry(key(&task.id)).or_insert(position);
        }
        Self(positions)
    }

    pub fn of_id(&self, id: &str) -> Option<usize> {
        self.0.get(&key(id)).copied()
    }

    /// The positions that an id or a range names. `None` if it names no task.
    pub fn named_by(&self, entry: &str) -> Option<RangeInclusive<usize>> {
        let (first, last) = entry.split_once(RANGE).unwrap_or((entry, entry));
        Some(self.of_id(first)?..=self.of_id(last)?).filter(|range| !range.is_empty())
    }
}

/// Replaces a range that names no tasks with its two ends, so that the end which is no task is
/// reported.
fn split_broken_ranges(tasks: &mut [Task]) {
    let positions = Positions::of(tasks);
    let split = |entry: &String| match positions.named_by(entry) {
        Some(_) => vec![entry.clone()],
        None => entry.split(RANGE).map(str::to_owned).collect(),
    };
    for task in tasks {
        task.depends_on = task.depends_on.iter().flat_map(split).collect();
    }
}

/// Puts the ids of a range's tasks in its place.
pub fn spell_out_ranges(tasks: &mut [Task]) {
    let positions = Positions::of(tasks);
    let ids: Vec<_> = tasks.iter().map(|task| task.id.clone()).collect();
    let spelt_out = |entry: &String| match positions.named_by(entry) {
        Some(range) if entry.contains(RANGE) => ids.get(range).unwrap_or_default().to_vec(),
        _ => vec![entry.clone()],
    };
    for task in tasks {
        task.depends_on = task.depends_on.iter().flat_map(spelt_out).collect();
    }
}

/// The number of each task's wave, by the task's key.
type Waves = BTreeMap<String, usize>;

/// Kiro ends its list with JSON, such as `{"waves": [{"tasks": ["1.1", "1.2"]}]}` or `{"waves":
/// [["1.1", "1.2"]]}`.
fn waves(page: &str, tasks: &[Task]) -> Option<Waves> {
    let value_after = |rest: &str| {
        let json = rest.trim_start().strip_prefix(':')?;
        let mut values = serde_json::Deserializer::from_str(json).into_iter::<Value>();
        values.next()?.ok()
    };
    page.split("\"waves\"")
        .skip(1)
        .filter_map(value_after)
        .map(|list| read_waves(&list))
        .find(|waves| tasks.iter().any(|task| wave_of(&task.id, waves).is_some()))
}

fn read_waves(list: &Value) -> Waves {
    let number_in = |name: &str| -> Option<u64> {
        name.trim_matches(|c: char| !c.is_ascii_digit())
            .parse()
            .ok()
    };
    let own_number = |wave: &Value| number_in(&wave.get("id").or(wave.get("wave"))?.to_string());
    let mut numbered: Vec<_> = match list {
        Value::Array(waves) => waves.iter().map(|wave| (own_number(wave), wave)).collect(),
        Value::Object(waves) => waves
            .iter()
            .map(|(name, wave)| (number_in(name), wave))
            .collect(),
        _ => Vec::new(),
    };
    if numbered.iter().all(|(number, _)| number.is_some()) {
        numbered.sort_by_key(|(number, _)| *number);
    }
    let mut waves = Waves::new();
    for (position, (_, wave)) in numbered.into_iter().enumerate() {
        for id in ids_in(wave) {
            waves.entry(key(&id)).or_insert(position);
        }
    }
    waves
}

fn ids_in(wave: &Value) -> Vec<String> {
    let members = ["tasks", "taskIds", "task_ids"]
        .iter()
        .find_map(|name| wave.get(name))
        .unwrap_or(wave);
    let id = |member: &Value| match member.get("id").unwrap_or(member) {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    };
    match members {
        Value::Array(members) => members.iter().filter_map(id).collect(),
        Value::Object(_) => Vec::new(),
        alone => Vec::from_iter(id(alone)),
    }
}

#[cfg(test)]
mod tests {
    use crate::ticket::documents::tasks::{parse, problems};

    /// Each task's id, and the ids of those that it waits for.
    fn waits(list: &str, waves: &str) -> String {
        let tasks = parse(&format!("{list}\n```json\n{{\"waves\": {waves}}}\n```\n"));
        assert_eq!(problems("tasks.md", &tasks), [""; 0]);
        let lines = tasks.iter().map(|task| {
            let earlier = tasks.iter().filter(|other| task.follows(other));
            let ids: Vec<_> = earlier.map(|other| other.id.as_str()).collect();
            format!("{}<{}", task.id, ids.join(","))
        });
        lines.collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn waves_are_read_in_each_of_their_shapes() {
        for waves in [
            r#"[["1", "3"], ["2"]]"#,
            r#"[[1, 3], 2]"#,
            r#"[{"id": 0, "tasks": ["1", "3"]}, ["2"]]"#,
            r#"[{"wave": 2, "taskIds": ["2"]}, {"wave": 1, "taskIds": ["T1", "T3"]}]"#,
            r#"[{"tasks": [{"id": "1"}, {"id": 3}]}, {"tasks": [{"id": "2"}]}]"#,
            r#"{"wave 9": ["1", "3"], "wave 10": ["2"]}"#,
        ] {
            let list = "- [ ] 1 a.js\n- [ ] 2 b.js\n- [ ] 3 c.js\n";
            assert_eq!(waits(list, waves), "1< 2<1,3 3<", "{waves}");
        }
    }

    #[test]
    fn waves_that_name_no_task_leave_the_phases_in_force() {
        let list = "## Phase 1\n- [ ] 1 a.js\n## Phase 2\n- [ ] 2 b.js\n";
        assert_eq!(waits(list, r#"[["high"], ["low"]]"#), "1< 2<1");
    }

    #[test]
    fn a_checkpoint_waits_for_what_is_above_it_and_holds_nothing_up() {
        let list = "- [ ] 1. Oven\n  - [ ] 1.1 a.js\n  - [ ] 1.2 b.js\n- [ ] 2. Checkpoint\n\
                    - [ ] 3. Tray\n  - [ ] 3.1 c.js\n";
        assert_eq!(
            waits(list, r#"[["1.1"], ["1.2", "3"]]"#),
            "1<1.1,1.2 1.1< 1.2<1.1 2<1.1,1.2 3<1.1 3.1<1.1"
        );
    }

    #[test]
    fn work_outside_the_waves_keeps_its_place() {
        let list = "- [ ] 1 a.js\n- [ ] 2 b.js\n- [ ] 3 c.js\n- [ ] 4 d.js\n";
        assert_eq!(waits(list, r#"[["2"], ["4"]]"#), "1< 2<1 3<1,2 4<1,2,3");
    }
}
