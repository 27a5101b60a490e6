//! The facts about a coding client that decisions need: its files, its variables and what it can
//! enforce.
//!
//! Each client fills these in from its own file in `src/client`, so the core need not know any
//! client by name.

/// The program that clients call on each event.
pub const HOOK_PROGRAM: &str = "checkrein-hook";

/// What is true of one client. Paths are relative to a project's root, unless a field says
/// otherwise.
///
/// No field has a default. A fact that was forgotten could leave a file unprotected or a hook
/// unchecked, so a new client does not compile until it states them all.
#[derive(Debug)]
pub struct ClientFacts {
    /// The name by which `--harness` and the hook's command line know it. Its folder in the user's
    /// home is taken to be this name after a dot.
    pub name: &'static str,
    /// The name that messages show.
    pub title: &'static str,
    /// The oldest version that enforces the policy, where that matters.
    pub oldest_version: Option<&'static str>,
    /// Paths that show that a repository uses it.
    pub signs: &'static [&'static str],
    /// The folders that hold its settings and instructions.
    pub folders: &'static [&'static str],
    /// The file in which we register our hooks.
    pub hooks_file: &'static str,
    /// Whether that file may hold comments. A client that allows none runs no hook from a file that
    /// has one.
    pub allows_comments: bool,
    /// The other files and folders that register or disable hooks.
    pub hook_files: &'static [&'static str],
    /// The one of `hook_files` that the client rewrites as a person grants permissions.
    pub personal_settings: Option<&'static str>,
    /// The files below the home folder that register or disable hooks.
    pub user_files: &'static [&'static str],
    /// The files below the home folder that hold its credentials.
    pub credential_files: &'static [&'static str],
    /// What it writes in the project while it runs.
    pub runtime_files: &'static [&'static str],
    /// The file that lists what it may not read.
    pub ignore_file: Option<&'static str>,
    /// The folder that holds the definitions of its subagents.
    pub agents_folder: &'static str,
    /// Patterns of its instructions, for `[never] write`.
    pub instructions: &'static [&'static str],
    /// The file that must load AGENTS.md, if the client does not read that itself.
    pub own_instructions_file: Option<&'static str>,
    /// It has no files for rules, so ours go into AGENTS.md.
    pub needs_inline_rules: bool,
    /// The names of its maker's models that trailers spell in several ways.
    pub model_families: &'static [&'static str],
    /// Its own subagents that are meant only to read.
    pub read_only_agents: &'static [&'static str],
    /// The variables in its commands that hold the conversation's id.
    pub conversation_variables: &'static [&'static str],
    /// The variable that is set in all its commands.
    pub mark_variable: &'static str,
    /// Further variables that it sets there, which an agent may not change either.
    pub other_marks: &'static [&'static str],
    /// The variable in its hooks that says where the conversation began.
    pub project_variable: Option<&'static str>,
    /// Patterns of the addresses under which it, or its hosted agent, writes or co-writes a commit.
    pub commit_addresses: &'static [&'static str],
    /// Its name for the event before a tool call, at which a hook can refuse the call.
    pub guard_event: &'static str,
    /// Whether a hook can have it ask a person.
    pub can_ask: bool,
    /// It loads hooks only from the very folder in which it starts.
    pub needs_root: bool,
    /// Whether it says which subagent makes a call.
    pub names_subagents: bool,
    /// Whether it holds a subagent to the tools in that agent's file.
    pub enforces_agent_tools: bool,
    /// Whether it says which MCP server a tool belongs to.
    pub names_mcp_servers: bool,
    /// Whether a search's output can be masked before the model sees it, with the search still
    /// counting as done.
    pub masks_searches: bool,
    /// What else it cannot enforce, for the lint to say.
    pub limitation: Option<&'static str>,
}

impl ClientFacts {
    /// A client of which nothing is known, for a test that needs only a few facts.
    #[cfg(test)]
    pub const BLANK: Self = Self {
        name: "",
        title: "",
        oldest_version: None,
        signs: &[],
        folders: &[],
        hooks_file: "",
        allows_comments: false,
        hook_files: &[],
        personal_settings: None,
        user_files: &[],
        credential_files: &[],
        runtime_files: &[],
        ignore_file: None,
        agents_folder: "",
        instructions: &[],
        own_instructions_file: None,
        needs_inline_rules: false,
        model_families: &[],
        read_only_agents: &[],
        conversation_variables: &[],
        mark_variable: "",
        other_marks: &[],
        project_variable: None,
        commit_addresses: &[],
        guard_event: "",
        can_ask: false,
        needs_root: false,
        names_subagents: false,
        enforces_agent_tools: false,
        names_mcp_servers: true,
        masks_searches: false,
        limitation: None,
    };

    /// Every path in a project at which it registers or disables hooks.
    pub fn hook_paths(&self) -> impl Iterator<Item = &'static str> {
        self.hook_files.iter().copied().chain([self.hooks_file])
    }

    /// Whether this is one of the variables by which git's hooks tell the client's commits from a
    /// person's.
    pub fn is_mark(&self, variable: &str) -> bool {
        self.mark_variable == variable
            || self.conversation_variables.contains(&variable)
            || self.other_marks.contains(&variable)
    }
}

/// Every client that checkrein knows.
pub type Clients = &'static [&'static ClientFacts];
