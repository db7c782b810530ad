//! Keeps what Secrets hold out of a diff's answer, and out of the reach of an author who may not see it.

use std::{collections::HashSet, sync::Arc};

use pennant_api::{
    condition,
    diff::{Action, Change},
    work::{Difference, RENDERED, WorkChart},
};
use pennant_manifest::{
    Identity,
    stand_in::{self, StandIns},
};
use pennant_runtime::{Error, error::Cause, text};
use serde_json::json;

use super::{
    applied_work::identity,
    foreseen::object_of,
    hidden::{Hidden, MASK},
    manifest::Manifest,
    observed::Peer,
    spec::Spec,
    work::Work,
};

const LONGEST_VALUE: usize = 4000;
const LONGEST_MESSAGE: usize = 1500;
const LONGEST_PATH: usize = 500;

pub struct Secrecy {
    /// Present if the author may not see Secrets.
    stand_ins: Option<StandIns>,
    /// The live placement's manifests come from a Secret.
    hides_values: bool,
    /// The texts that the live Works hide.
    hidden: Hidden,
    /// Those that the proposed Work would hide. The author may have chosen them to overlap the others.
    proposed: Arc<Hidden>,
    /// The objects that may hold a password which no Work lists any more.
    outdated: HashSet<Identity>,
}

impl Secrecy {
    pub fn new(stand_in_key: Option<String>, hides_values: bool, proposed: &Spec) -> Self {
        let own = if stand_in_key.is_none() { &proposed.hidden.texts[..] } else { &[] };
        Self {
            stand_ins: stand_in_key.map(|key| StandIns { key }),
            hides_values,
            hidden: Hidden::new(own),
            proposed: proposed.hidden.clone(),
            outdated: HashSet::new(),
        }
    }

    /// Adds what the live Works have to hide.
    pub fn learn(&mut self, parts: &[Peer]) {
        let texts = parts.iter().flat_map(|part| &part.work.spec.hidden.texts).chain(&self.hidden.texts);
        self.hidden = Hidden::new(&texts.cloned().collect::<Vec<_>>());
        if self.is_trusted() {
            return;
        }
        let current: HashSet<_> = parts.iter().flat_map(|part| covered(&part.work)).map(|it| &it.digest).collect();
        let entries = parts.iter().flat_map(|part| &part.applied_work).flat_map(|it| &it.status.applied_resources);
        let outdated = entries.filter(|entry| entry.manifest_digest.as_ref().is_none_or(|it| !current.contains(it)));
        self.outdated.extend(outdated.map(|entry| identity(&entry.identifier)));
    }

    pub fn is_trusted(&self) -> bool {
        self.stand_ins.is_none()
    }

    /// For a manifest from a kept render that is about to meet the author's overrides.
    pub fn veil(&self, manifest: &mut Arc<Manifest>) {
        let Some(stand_ins) = &self.stand_ins else { return };
        let mut body = manifest.body();
        stand_ins.veil_secret(&mut body);
        if !manifest.identity.is("", "Secret") {
            stand_ins.veil_texts(&mut body, &self.hidden.texts);
        }
        *manifest = Arc::new(Manifest::new(&mut body, &manifest.identity.namespace));
    }

    /// Puts back the values that the live Works have in the same places.
    pub fn restore(&self, spec: &mut Spec, parts: &[Peer]) {
        let Some(stand_ins) = &self.stand_ins else { return };
        for manifest in spec.manifests.iter_mut().chain(spec.hooks.iter_mut().flatten()) {
            let live = parts.iter().find_map(|part| {
                let hook = || part.work.spec.hooks.iter().flatten().find(|hook| hook.identity == manifest.identity);
                part.work.spec.manifest_of(&manifest.identity).or_else(|| hook().map(Arc::as_ref))
            });
            if let Some(live) = live.filter(|live| live.digest != manifest.digest && manifest.flaw.is_none()) {
                let mut body = manifest.body();
                stand_ins.restore(&mut body, &live.body(), &self.hidden.texts);
                *manifest = Arc::new(Manifest::new(&mut body, &manifest.identity.namespace));
            }
        }
    }

    /// The same for a chart's values and patches. It is for comparing, and never for rendering.
    pub fn restored_chart(&self, chart: &WorkChart, live: Option<&WorkChart>) -> WorkChart {
        let (Some(stand_ins), Some(live)) = (&self.stand_ins, live) else { return chart.clone() };
        let mut restored = json!(chart);
        stand_ins.restore(&mut restored, &json!(live), &self.hidden.texts);
        serde_json::from_value(restored).unwrap_or_else(|_| chart.clone())
    }

    /// Before the error is worded, which may cut a hidden text in two.
    pub fn mask_error(&self, error: &mut Error) {
        if let Cause::Refused(status) = &mut error.cause {
            self.mask(&mut status.message);
        }
    }

    /// Adds a note if it leaves out more than hidden texts.
    pub fn mask_changes(&self, changes: &mut Vec<Change>) {
        let mut has_withheld = false;
        for change in changes.iter_mut() {
            if !change.kind.is_empty() && (self.hides_values || self.outdated.contains(&object_of(change))) {
                has_withheld |= withhold(change);
            }
            self.mask_change(change);
        }
        if has_withheld {
            let whose = match self.hides_values {
                true => "a placement with manifests from a Secret",
                false => "an object that is behind its Work",
            };
            changes.push(Change::note(format!("only those who may write the placement see the values of {whose}")));
        }
    }

    /// Also bounds its texts, which must come after the masking.
    fn mask_change(&self, change: &mut Change) {
        for text in [&mut change.namespace, &mut change.name, &mut change.message] {
            self.mask(text);
        }
        change.message = text::bounded(&change.message, LONGEST_MESSAGE);
        for Difference { path, live, wanted } in &mut change.fields {
            self.mask(path);
            *path = text::bounded(path, LONGEST_PATH);
            let had_hidden = live.as_mut().is_some_and(|live| self.mask(live));
            let wants_hidden = wanted.as_mut().is_some_and(|wanted| self.mask(wanted));
            // What a password replaces may be the password before it, which no Work lists any more.
            if let Some(live) = live.as_mut().filter(|_| wants_hidden && !had_hidden) {
                *live = MASK.into();
            }
            excerpt(live, wanted);
        }
    }

    /// What the author controls comes last, so that it cannot take a piece out of a hidden text.
    fn mask(&self, text: &mut String) -> bool {
        if self.is_trusted() {
            return self.hidden.mask(text);
        }
        let has_hidden = self.hidden.mask_whole(text);
        let without_stand_ins = stand_in::masked(text, MASK);
        let has_stand_in = std::mem::replace(text, without_stand_ins) != *text;
        has_hidden | has_stand_in | self.proposed.mask_whole(text)
    }
}

/// The manifests whose passwords the Work's `hidden` lists. An undo and an earlier render have earlier ones.
fn covered(work: &Work) -> &[Arc<Manifest>] {
    let is_rendered = || work.current_status().is_some_and(|status| condition::is_true(&status.conditions, RENDERED));
    match &work.spec {
        spec if spec.undo.is_some() => &[],
        spec if !spec.charts.is_empty() && !is_rendered() => &spec.manifests[..spec.listed],
        spec => &spec.manifests,
    }
}

/// Leaves the paths and the reason. A refusal may quote any value, and a wanted one may be a live one that has moved.
fn withhold(change: &mut Change) -> bool {
    let values = change.fields.iter_mut().flat_map(|field| [&mut field.live, &mut field.wanted]);
    values.flatten().for_each(|value| *value = MASK.into());
    let is_refused = change.action == Action::Refuse;
    if is_refused {
        change.message = "the cause is hidden, since it may quote a value".into();
    }
    is_refused || !change.fields.is_empty()
}

/// Of two long values, keeps the part in which they differ.
fn excerpt(live: &mut Option<String>, wanted: &mut Option<String>) {
    if let (Some(live), Some(wanted)) = (&mut *live, &mut *wanted)
        && live.len().max(wanted.len()) > LONGEST_VALUE
    {
        const CONTEXT: usize = 200;
        let head = live.bytes().zip(wanted.bytes()).take_while(|(old, new)| old == new).count();
        let (old, new) = (&live.as_bytes()[head..], &wanted.as_bytes()[head..]);
        let tail = old.iter().rev().zip(new.iter().rev()).take_while(|(old, new)| old == new).count();
        for text in [live, wanted] {
            let start = text.floor_char_boundary(head.saturating_sub(CONTEXT));
            let end = text.ceil_char_boundary(text.len() - tail.saturating_sub(CONTEXT));
            let cut = |is_cut| if is_cut { "…" } else { "" };
            *text = format!("{}{}{}", cut(start > 0), &text[start..end], cut(end < text.len()));
        }
    }
    for text in [live, wanted].into_iter().flatten() {
        *text = text::bounded(text, LONGEST_VALUE);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::member::model::fixtures::work;

    fn shown(secrecy: &Secrecy, live: &str, wanted: &str) -> [String; 2] {
        let field = Difference { path: "/data/key".into(), live: Some(live.into()), wanted: Some(wanted.into()) };
        let mut change = Change { fields: vec![field], ..Change::default() };
        secrecy.mask_change(&mut change);
        let Difference { live, wanted, .. } = change.fields.remove(0);
        [live.unwrap(), wanted.unwrap()]
    }

    fn untrusted() -> Secrecy {
        let secrecy = Secrecy::new(Some("key".into()), false, &work("shop", &[], json!({})).spec);
        Secrecy { hidden: Hidden::new(&["hunter2-secret".into(), "1234secret".into()]), ..secrecy }
    }

    #[test]
    fn a_forged_stand_in_takes_no_piece_out_of_a_hidden_text() {
        let moved = r#"{"name":"pennanthiddentxtabcd","value":"hunter2-secret"}"#;
        let shown = shown(&untrusted(), "pennanthiddentxt1234secret", moved);
        assert_eq!(shown, ["(hidden)(hidden)", r#"{"name":"(hidden)","value":"(hidden)"}"#]);
    }

    #[test]
    fn an_authors_own_secret_is_hidden_and_does_not_find_the_beginning_of_another() {
        let secrecy = Secrecy { proposed: Arc::new(Hidden::new(&["url=h".into(), "their-own".into()])), ..untrusted() };
        assert_eq!(shown(&secrecy, "url=hunter2-secret", "their-own"), ["url=(hidden)", "(hidden)"]);
    }

    #[test]
    fn the_masking_does_not_tell_an_author_how_a_hidden_text_begins() {
        assert_eq!(shown(&untrusted(), "a=hunter2-secret", "hun… xyz…"), ["a=(hidden)", "hun… xyz…"]);
    }

    #[test]
    fn a_change_deep_in_a_long_value_is_shown() {
        let file = |middle| format!("{0}{middle}{0}", "é\n".repeat(9000));
        let [live, wanted] = shown(&untrusted(), &file("old"), &file("newer"));
        assert!(live.len() < 500 && live.starts_with('…') && live.ends_with('…'));
        assert_eq!(live.replace("old", "newer"), wanted);
    }
}
