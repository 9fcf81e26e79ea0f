//! Skills as MCP tools. None of them can approve anything, restore a lockfile, add trust or make a grant.

use std::sync::{Arc, Mutex, PoisonError};

use registry_client::{Client, InstallOptions};
use registry_protocol::api::SearchQuery;
use registry_runtime::{Error, ErrorKind, Options, Result, RunOptions, Runtime, Skill};
use rmcp::handler::server::tool::ToolRouter;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::{
    CallToolResult, GetSkillRequestParams, GetSkillResult, Implementation, ListResourcesResult, ListSkillsResult,
    PaginatedRequestParams, ReadResourceRequestParams, ReadResourceResponse, ReadResourceResult, ServerCapabilities,
    ServerConfig,
};
use rmcp::{ErrorData, ServerHandler, ServiceExt, schemars, tool, tool_handler, tool_router};
use serde::Deserialize;
use serde_json::{Value, json};

use super::extension;
use crate::commands::prompt::LIST_BUDGET;

type Asker = rmcp::service::RequestContext<rmcp::RoleServer>;

pub(crate) struct Powers {
    pub(crate) run: bool,
    pub(crate) install: bool,
}

struct Skills {
    runtime: Arc<Mutex<Runtime>>,
    options: Options,
    tools: ToolRouter<Self>,
}

/// Declares a tool's arguments. An unknown one is refused, so that none seems to have been honoured.
macro_rules! arguments {
    ($($item:item)+) => {$(
        #[derive(Deserialize, schemars::JsonSchema)]
        #[serde(deny_unknown_fields)]
        #[schemars(crate = "rmcp::schemars")]
        $item
    )+};
}

arguments! {
    struct View {
        /// The skill's name, or its path if the name is ambiguous.
        name: String,
        /// A file within the skill. By default, SKILL.md.
        file: Option<String>,
    }

    struct Search {
        /// Words, or the task in a sentence.
        query: String,
        /// The most skills to give. By default, all that have every word, or else the nearest 5.
        top: Option<usize>,
        /// The most characters that they may take. For the nearest, 16000 by default. `leftOut` counts those that did not fit.
        budget: Option<usize>,
        /// Also search the user's registries, for skills that are not installed.
        #[serde(default)]
        registries: bool,
    }

    struct Run {
        name: String,
        /// A path within the skill.
        script: String,
        #[serde(default)]
        args: Vec<String>,
        /// The script's standard input.
        input: Option<String>,
    }

    struct Install {
        /// NAME or NAME@RANGE.
        name: String,
    }
}

fn describe(skill: &Skill) -> Value {
    let Skill { name, description, category, path, source, .. } = skill;
    json!({ "name": name, "description": description, "category": category, "path": path.to_string_lossy(), "source": source, "allowedTools": skill.allowed_tools() })
}

fn search(runtime: &Runtime, options: &Options, Search { query, top, budget, registries }: Search) -> Result<Value> {
    let has_words = |skill: &&Skill| {
        let text = [Some(&skill.name), skill.category.as_ref(), skill.description.as_ref()];
        let text = text.into_iter().flatten().map(|part| part.to_lowercase()).collect::<Vec<_>>().join(" ");
        skill.eligible && query.to_lowercase().split_whitespace().all(|word| text.contains(word))
    };
    let (suiting, mut full) = (runtime.suiting(&query), Vec::from_iter(runtime.skills().iter().filter(has_words)));
    full.sort_by_key(|skill| suiting.iter().position(|it| it.path == skill.path).unwrap_or(usize::MAX));
    let is_related = full.is_empty();
    let (best, top) = if is_related { (suiting, top.unwrap_or(5)) } else { (full, top.unwrap_or(usize::MAX)) };
    let (mut skills, mut room, mut left_out) =
        (Vec::new(), budget.unwrap_or(if is_related { LIST_BUDGET } else { usize::MAX }), 0);
    for mut skill in best.into_iter().take(top).map(describe) {
        if is_related {
            skill["related"] = true.into();
        }
        match room.checked_sub(skill.to_string().chars().count()) {
            Some(rest) => {
                room = rest;
                skills.push(skill);
            }
            None => left_out += 1,
        }
    }
    let mut found = json!({ "skills": skills, "leftOut": left_out });
    if registries {
        let (mut offered, mut asked) = (Vec::new(), SearchQuery::default());
        asked.q = Some(query);
        for remote in Client::open(options.client.clone())?.remotes()? {
            offered.extend(remote.search_in_full(&asked)?.body.items);
        }
        offered.retain(|it| runtime.skills().iter().all(|skill| skill.name != it.skill.name.as_str()));
        found["notInstalled"] = json!(offered);
    }
    Ok(found)
}

fn install(runtime: &Runtime, options: &Options, name: &str) -> Result<Value> {
    let (client, spec) = (Client::open(options.client.clone())?, name.parse::<registry_protocol::SkillSpec>()?);
    if !runtime.is_for_agent(spec.name.as_str())? {
        return Err(Error::failed(format!("`{}` is not among this agent's skills", spec.name)));
    }
    let mut project = client.project(options.workspace.as_deref().unwrap_or(".".as_ref()))?;
    match project.install(&[spec], &InstallOptions::default(), &mut |_| false).remove(0).result {
        Err(error) if matches!(error.kind, ErrorKind::NeedsApproval | ErrorKind::Modified | ErrorKind::Untrusted) => {
            Err(error.hint("only the user can allow this, by running `registry install` themselves"))
        }
        other => other.map(|change| json!(change)),
    }
}

#[tool_router]
impl Skills {
    /// Works on the skills as they are now, off the thread that speaks the protocol.
    async fn work<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Runtime, &Options) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (shared, options) = (self.runtime.clone(), self.options.clone());
        let now = move || {
            let mut runtime = shared.lock().unwrap_or_else(PoisonError::into_inner);
            runtime.recheck().map(|()| runtime.clone())
        };
        tokio::task::spawn_blocking(move || work(&now()?, &options)).await.map_err(Error::failed).flatten()
    }

    async fn answer(&self, work: impl FnOnce(&Runtime, &Options) -> Result<Value> + Send + 'static) -> CallToolResult {
        match self.work(work).await {
            Ok(value) => CallToolResult::structured(value),
            Err(error) => CallToolResult::structured_error(json!({ "error": error })),
        }
    }

    #[tool(description = "List the skills that can be used here.", annotations(read_only_hint = true))]
    async fn skills_list(&self) -> CallToolResult {
        self.answer(|runtime, _| {
            Ok(json!({ "skills": Value::from_iter(runtime.skills().iter().filter(|skill| skill.eligible).map(describe)) }))
        })
        .await
    }

    #[tool(
        description = "Read a skill's instructions, or one of its files, and see what it lacks.",
        annotations(read_only_hint = true)
    )]
    async fn skill_view(&self, Parameters(View { name, file }): Parameters<View>) -> CallToolResult {
        self.answer(move |runtime, _| {
            let view = runtime.view(runtime.find(&name)?, file.as_deref())?;
            let mut value = describe(&view.skill);
            (value["text"], value["files"], value["missing"]) =
                (view.text.into(), view.files.into(), json!(view.skill.missing));
            Ok(value)
        })
        .await
    }

    #[tool(
        description = "Find the skills for a task. Give words, or a whole sentence. If none has every word, the nearest come, marked `related`.",
        annotations(read_only_hint = true)
    )]
    async fn skill_search(&self, Parameters(asked): Parameters<Search>) -> CallToolResult {
        self.answer(|runtime, options| search(runtime, options, asked)).await
    }

    #[tool(
        description = "Run one of a skill's scripts. Unless the user wrote the skill, it has only the hosts, secrets, folders and packages that the user granted. Only the user may run a `grantCommand` in the result."
    )]
    async fn skill_run(&self, Parameters(Run { name, script, args, input }): Parameters<Run>) -> CallToolResult {
        self.answer(move |runtime, _| {
            let mut options = RunOptions::default();
            options.arguments = args;
            options.input = input.map(|text| Box::new(std::io::Cursor::new(text)) as _);
            crate::commands::run::captured(runtime, runtime.find(&name)?, &script, options)
        })
        .await
    }

    #[tool(
        description = "Install a skill from the user's registries, if it asks for nothing that they have not approved."
    )]
    async fn install_skill(&self, Parameters(Install { name }): Parameters<Install>) -> CallToolResult {
        let shared = self.runtime.clone();
        self.answer(move |runtime, options| {
            let change = install(runtime, options, &name)?;
            shared.lock().unwrap_or_else(PoisonError::into_inner).refresh().map(|()| change)
        })
        .await
    }
}

fn refusal(error: Error) -> ErrorData {
    match error.kind {
        ErrorKind::NotFound => ErrorData::invalid_params(error.message, None),
        _ => ErrorData::internal_error(error.message, None),
    }
}

#[tool_handler(router = self.tools)]
impl ServerHandler for Skills {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().enable_resources().enable_skills().build())
            .with_server_info(Implementation::new("skill-registry", env!("CARGO_PKG_VERSION")))
            .with_instructions("Skills are instructions for tasks. List them, and read one before you use it.")
    }

    async fn list_skills(&self, _: Option<PaginatedRequestParams>, _: Asker) -> Result<ListSkillsResult, ErrorData> {
        let skills = self.work(|runtime, _| Ok(extension::list(runtime))).await;
        skills.map(ListSkillsResult::with_all_items).map_err(refusal)
    }

    async fn get_skill(&self, request: GetSkillRequestParams, _: Asker) -> Result<GetSkillResult, ErrorData> {
        self.work(move |runtime, _| extension::get(runtime, &request.uri))
            .await
            .map(GetSkillResult::new)
            .map_err(refusal)
    }

    async fn list_resources(
        &self,
        _: Option<PaginatedRequestParams>,
        _: Asker,
    ) -> Result<ListResourcesResult, ErrorData> {
        let resources = self.work(|runtime, _| Ok(extension::resources(runtime))).await;
        resources.map(ListResourcesResult::with_all_items).map_err(refusal)
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        _: Asker,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let file = self.work(move |runtime, _| extension::read(runtime, &request.uri)).await;
        file.map(|file| ReadResourceResult::new(vec![file]).into()).map_err(refusal)
    }
}

/// Serves on stdin and stdout until the client leaves.
pub(crate) async fn serve(runtime: Arc<Mutex<Runtime>>, options: Options, powers: Powers) -> Result<()> {
    let mut tools = Skills::tool_router();
    if !powers.run {
        tools.remove_route("skill_run");
    }
    if !powers.install {
        tools.remove_route("install_skill");
    }
    let service = Skills { runtime, options, tools }.serve(rmcp::transport::stdio()).await;
    let service = service.map_err(|error| Error::failed(error).hint("this command is for an MCP client to start"))?;
    service.waiting().await.map(drop).map_err(Error::failed)
}
