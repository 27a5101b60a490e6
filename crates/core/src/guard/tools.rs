//! Rulings on which tool a call uses, and on which subagent it starts.

use checkrein_shell::text::{listed, printable};
use checkrein_shell::wildcard::Case;

use crate::event::Caller;
use crate::guard::lists::cited;
use crate::guard::ruling::Ruling;
use crate::guard::{HAND_BACK, Judge};
use crate::ids::AgentName;
use crate::policy::Names;
use crate::tools;

impl Judge<'_> {
    pub(super) fn tool(&mut self, tool: &str, other_names: &[String]) {
        let action = || format!("use {}", printable(tool));
        if listed(tools::ESSENTIAL, tool) {
            return self
                .rulings
                .push(Ruling::free(action(), "the client needs it"));
        }
        if *self.caller == Caller::Unnamed && !listed("Read Grep Glob", tool) {
            let rule = "a subagent with no name may only read";
            return self
                .rulings
                .push(Ruling::built_in(action(), rule, HAND_BACK));
        }
        let find = |list: &Names, case: Case| {
            let mut names = std::iter::once(tool).chain(other_names.iter().map(String::as_str));
            names.find_map(|name| list.find_tool(name, case)).map(cited)
        };
        let advice = "Use another tool, or ask the user to do this.";
        let bounded = self.boundary("tools", &action, advice, |boundary| {
            find(&boundary.tools, Case::Ignored)
        });
        let grant = self.agent.and_then(|agent| agent.tools.as_ref());
        let granted = self.grant("tools", &action, grant, |list| {
            match find(list, Case::Exact) {
                // `Task` is the older name of this tool.
                None if tool == "Agent" => list.find("Task", Case::Exact).map(cited),
                found => found,
            }
        });
        self.keep_stricter(bounded, granted);
    }

    pub(super) fn spawn(&mut self, agent: &str) {
        let action = || format!("start the agent {}", printable(agent));
        let spawn = self.agent.and_then(|entry| entry.spawn.as_ref());
        let ruling = self.grant("spawn", &action, spawn, |spawn| {
            spawn.find(&AgentName::new(agent), Case::Ignored).map(cited)
        });
        self.rulings.push(ruling);
        self.ticket_spawn(agent);
    }
}
