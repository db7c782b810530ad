//! The decisions of placement and Work are pure, and a placement's steps go one way.

use pennant_testbed::modules::{Module, is_for_tests};
use syn::visit::{self, Visit};

use crate::imports;

const PIPELINE: [&str; 7] = ["source", "revision", "schedule", "render", "rollout", "write", "status"];

/// Types that lead to an API server.
const CLIENTS: [&str; 7] = ["Agent", "Cache", "Cluster", "Discovery", "Queue", "Reader", "Writer"];

#[derive(Default)]
struct Impurities(Vec<String>);

impl<'ast> Visit<'ast> for Impurities {
    fn visit_item_mod(&mut self, module: &'ast syn::ItemMod) {
        if !is_for_tests(&module.attrs) {
            visit::visit_item_mod(self, module);
        }
    }

    fn visit_signature(&mut self, signature: &'ast syn::Signature) {
        if signature.asyncness.is_some() {
            self.0.push(format!("async fn {}", signature.ident));
        }
        visit::visit_signature(self, signature);
    }

    fn visit_expr_async(&mut self, _: &'ast syn::ExprAsync) {
        self.0.push("an async block".into());
    }

    fn visit_type_path(&mut self, type_: &'ast syn::TypePath) {
        if let Some(last) = type_.path.segments.last().filter(|last| CLIENTS.iter().any(|client| last.ident == client))
        {
            self.0.push(format!("the type {}", last.ident));
        }
        visit::visit_type_path(self, type_);
    }

    fn visit_expr_path(&mut self, expression: &'ast syn::ExprPath) {
        let segments = &expression.path.segments;
        if segments.len() > 1 && segments[segments.len() - 1].ident == "now" {
            self.0.push("the clock".into());
        }
    }

    fn visit_expr_method_call(&mut self, call: &'ast syn::ExprMethodCall) {
        if call.method == "elapsed" {
            self.0.push("the clock".into());
        }
        visit::visit_expr_method_call(self, call);
    }
}

/// What is not pure in a module and those within it.
fn impurities(root: &Module, within: &str) -> Vec<String> {
    let within: Vec<_> = within.split('/').map(str::to_owned).collect();
    let mut modules = root.descendants();
    modules.retain(|module| module.path.starts_with(&within));
    assert!(!modules.is_empty(), "there is no module {within:?}");
    let mut all = Vec::new();
    for module in modules {
        let mut found = Impurities::default();
        found.visit_file(&module.syntax);
        all.extend(found.0.iter().map(|impurity| format!("{}: {impurity}", module.path.join("/"))));
    }
    all
}

#[test]
fn placements_decisions_have_no_client_and_no_clock() {
    let root = Module::of_crate("operators/placement");
    for decision in ["revision", "schedule", "render", "rollout", "status/report", "status/ready", "status/problems"] {
        assert_eq!(impurities(&root, decision), [""; 0]);
    }
    assert!(!impurities(&root, "write").is_empty(), "the check finds nothing");
}

#[test]
fn works_decisions_have_no_client_and_no_clock() {
    let root = Module::of_crate("operators/work");
    for decision in [
        "hub/plan",
        "member/plan",
        "member/release/plan",
        "member/cut_off/plan",
        "member/health",
        "member/report/status",
    ] {
        assert_eq!(impurities(&root, decision), [""; 0]);
    }
    assert!(!impurities(&root, "member/observe").is_empty(), "the check finds nothing");
}

#[test]
fn a_step_of_a_placement_imports_only_the_steps_before_it() {
    let step_of = |module: &[String]| PIPELINE.iter().position(|step| module.first().is_some_and(|top| top == step));
    let mut imports_between_steps = 0;
    for (user, used) in imports::of_crate(&Module::of_crate("operators/placement")) {
        for used in used {
            if let (Some(own), Some(other)) = (step_of(&user), step_of(&used)) {
                assert!(other <= own, "{} imports {}", user.join("/"), used.join("/"));
                imports_between_steps += usize::from(other < own);
            }
        }
    }
    assert!(imports_between_steps > 0, "the check finds nothing");
}
