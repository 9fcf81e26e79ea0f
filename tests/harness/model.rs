//! A model that answers each agent in its own protocol, from a script.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

/// A tool's name, and its arguments.
pub(crate) type ToolCall = (&'static str, Value);
/// Given how many requests with tools came before, gives the next call, or ends the turn. It may wait.
type Script = Box<dyn FnMut(usize) -> Option<ToolCall> + Send>;

#[derive(Default)]
struct Conversation {
    script: Option<Script>,
    requests: Vec<String>,
}

pub(crate) struct Model {
    pub(crate) url: String,
    conversation: Arc<Mutex<Conversation>>,
    listener: Arc<tiny_http::Server>,
}

fn anthropic(call: Option<ToolCall>, id: &str) -> Vec<Value> {
    let (block, delta, stop) = match call {
        Some((name, input)) => (
            json!({ "type": "tool_use", "id": id, "name": name, "input": {} }),
            json!({ "type": "input_json_delta", "partial_json": input.to_string() }),
            "tool_use",
        ),
        None => {
            (json!({ "type": "text", "text": "" }), json!({ "type": "text_delta", "text": "Finished." }), "end_turn")
        }
    };
    let usage = json!({ "input_tokens": 1, "output_tokens": 1 });
    let message = json!({ "id": format!("msg_{id}"), "type": "message", "role": "assistant", "model": "m", "content": [], "usage": usage });
    vec![
        json!({ "type": "message_start", "message": message }),
        json!({ "type": "content_block_start", "index": 0, "content_block": block }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": stop }, "usage": usage }),
        json!({ "type": "message_stop" }),
    ]
}

fn responses(call: Option<ToolCall>, id: &str) -> Vec<Value> {
    let item = match call {
        Some((name, input)) => {
            json!({ "type": "function_call", "call_id": id, "name": name, "arguments": input.to_string() })
        }
        None => {
            json!({ "type": "message", "role": "assistant", "content": [{ "type": "output_text", "text": "Finished." }] })
        }
    };
    vec![
        json!({ "type": "response.output_item.done", "item": item }),
        json!({ "type": "response.completed", "response": { "id": id } }),
    ]
}

fn gemini(call: Option<ToolCall>) -> Vec<Value> {
    let part = call.map_or(
        json!({ "text": "Finished." }),
        |(name, args)| json!({ "functionCall": { "name": name, "args": args } }),
    );
    vec![json!({ "candidates": [{ "content": { "role": "model", "parts": [part] }, "finishReason": "STOP" }] })]
}

fn completions(call: Option<ToolCall>, id: &str) -> Vec<Value> {
    let (delta, reason) = match call {
        Some((name, input)) => {
            let function = json!({ "name": name, "arguments": input.to_string() });
            (
                json!({ "tool_calls": [{ "index": 0, "id": id, "type": "function", "function": function }] }),
                "tool_calls",
            )
        }
        None => (json!({ "content": "Finished." }), "stop"),
    };
    vec![json!({ "id": id, "choices": [{ "index": 0, "delta": delta, "finish_reason": reason }] }), "[DONE]".into()]
}

impl Conversation {
    fn answer(&mut self, path: &str, body: String) -> Option<Vec<Value>> {
        let request: Value = serde_json::from_str(&body).ok()?;
        let (turn, mut call) = (self.requests.len(), None);
        // Agents also ask for titles and the like, with no tools.
        if request["tools"].as_array().is_some_and(|tools| !tools.is_empty()) {
            self.requests.push(body);
            call = self.script.as_mut().and_then(|script| script(turn));
        }
        let id = format!("call_{turn}");
        Some(match path.split('?').next()? {
            "/v1/messages" => anthropic(call, &id),
            "/v1/responses" => responses(call, &id),
            "/v1/chat/completions" => completions(call, &id),
            path if path.ends_with(":streamGenerateContent") => gemini(call),
            _ => return None,
        })
    }
}

impl Model {
    pub(crate) fn start() -> Self {
        let listener = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
        let model = Self { url: format!("http://{}", listener.server_addr()), conversation: Arc::default(), listener };
        let (listener, conversation) = (model.listener.clone(), model.conversation.clone());
        std::thread::spawn(move || {
            for mut request in listener.incoming_requests() {
                let body = std::io::read_to_string(request.as_reader()).unwrap_or_default();
                let events = conversation.lock().unwrap().answer(request.url(), body);
                let line = |event: &Value| {
                    let kind = event["type"].as_str().map(|kind| format!("event: {kind}\n")).unwrap_or_default();
                    format!("{kind}data: {}\n\n", event.as_str().map_or_else(|| event.to_string(), str::to_owned))
                };
                let reply = tiny_http::Response::from_string(String::from_iter(events.iter().flatten().map(line)));
                let kind = tiny_http::Header::from_bytes("content-type", "text/event-stream").unwrap();
                drop(request.respond(reply.with_header(kind).with_status_code(if events.is_some() {
                    200
                } else {
                    404
                })));
            }
        });
        model
    }

    pub(crate) fn follow(&self, script: impl FnMut(usize) -> Option<ToolCall> + Send + 'static) {
        *self.conversation.lock().unwrap() = Conversation { script: Some(Box::new(script)), requests: Vec::new() };
    }

    /// The requests with tools, since the script was set.
    pub(crate) fn requests(&self) -> Vec<String> {
        self.conversation.lock().unwrap().requests.clone()
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.listener.unblock();
    }
}
