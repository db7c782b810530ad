//! Runs Argo CD's health checks by Lua, as they land in `argocd-cm`.

use std::sync::LazyLock;

use pennant_testbed::*;
use serde_json::{Value, json};

use crate::FLEET;

/// Argo CD gives a script the object as `obj`, and no string or math library.
const SANDBOX: &str = r#"
getmetatable("").__index = nil
local health = assert(load_script(script, { obj = obj, ipairs = ipairs, pairs = pairs, table = table }))()
io.write(health.status, "\n", health.message)"#;

const LOADER: &str = r#"
local function load_script(text, globals)
  if setfenv then return setfenv(assert(loadstring(text)), globals) end
  return load(text, "health", "t", globals)
end"#;

pub static CHECKS: LazyLock<Value> = LazyLock::new(|| {
    let hub = &FLEET.hub;
    hub.create_namespace("argocd");
    hub.kubectl("-n argocd create configmap argocd-cm --from-literal=url=kept".split(' ')).ok();
    hub.kubectl("apply --server-side --field-manager=pennant -k config/gitops/argocd-health".split(' ')).ok();
    hub.get("configmap", "argocd", "argocd-cm")["data"].take()
});

fn lua(value: &Value) -> String {
    match value {
        Value::Null => "nil".into(),
        Value::String(text) => format!("\"{}\"", text.bytes().map(|byte| format!("\\{byte:03}")).collect::<String>()),
        Value::Array(items) => format!("{{{}}}", items.iter().map(|item| lua(item) + ",").collect::<String>()),
        Value::Object(fields) => {
            let fields = fields.iter().map(|(key, value)| format!("[{}]={},", lua(&json!(key)), lua(value)));
            format!("{{{}}}", fields.collect::<String>())
        }
        other => other.to_string(),
    }
}

pub fn key(group: &str, kind: &Value) -> String {
    format!("resource.customizations.health.{group}_{}", kind.as_str().unwrap())
}

/// Asserts the object's health, and that the message has `words`.
#[track_caller]
pub fn assert_health(object: &Value, status: &str, words: &str) {
    let Some(interpreter) = ["lua5.1", "luajit", "lua"].into_iter().find_map(find_tool) else {
        return skip("Argo CD's health checks need Lua, which is not installed");
    };
    let (group, _) = object["apiVersion"].as_str().unwrap().split_once('/').unwrap();
    let script = &CHECKS[key(group, &object["kind"])];
    let program = format!("{LOADER}\nlocal obj, script = {}, {}\n{SANDBOX}", lua(object), lua(script));
    let health = Cmd::new(interpreter).args(["-"]).stdin(program).ok();
    assert!(health.starts_with(&format!("{status}\n")) && health.contains(words), "{health}\n{:#}", object["status"]);
}
