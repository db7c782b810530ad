//! A Work's spec with its charts' objects added, and which of its manifests belong to each release.

use std::{collections::HashMap, sync::Arc};

use pennant_api::{Reason, work::WorkChart};
use pennant_runtime::{Digest, Key, Outcome};

use super::{hook::Hook, render::Render, state::State};
use crate::member::model::{manifest::Manifest, spec::Spec, work::Work};

/// An AppliedWork has room for about as many.
const MOST_OBJECTS: usize = 3000;

/// One release's share of a Work.
#[derive(Default)]
pub struct Content {
    /// Positions among the Work's manifests.
    pub crds: Vec<usize>,
    pub objects: Vec<usize>,
    pub hooks: Vec<Hook>,
    /// Tells one change from the next.
    pub change: String,
    /// Why it cannot be delivered.
    pub flaw: Option<Outcome>,
}

/// What one chart adds to its Work for now.
#[derive(Clone)]
pub struct Source {
    render: Option<Arc<Render>>,
    first_crds: Option<Arc<Render>>,
    change: String,
}

pub struct Expansion {
    pub listed: Arc<Spec>,
    sources: Vec<Source>,
    pub spec: Arc<Spec>,
    /// One for each chart.
    pub contents: Vec<Arc<Content>>,
}

pub fn key_of(chart: &WorkChart) -> Key {
    Key::new(&chart.namespace, &chart.name)
}

/// A digest of all that a render is made from.
pub fn input_of(chart: &WorkChart) -> String {
    Digest::of_json(&(&chart.archive.digest, &chart.values, chart.crds)).to_string()
}

impl Source {
    pub fn of(state: &State, input: &str) -> Self {
        Self {
            render: state.render().cloned(),
            first_crds: state.first_crds(input).map(|first| first.render.clone()),
            change: state.record.render.as_ref().map(|render| render.change.clone()).unwrap_or_default(),
        }
    }

    fn is_same(&self, other: &Self) -> bool {
        let address = |render: &Option<Arc<Render>>| render.as_ref().map(Arc::as_ptr);
        address(&self.render) == address(&other.render)
            && address(&self.first_crds) == address(&other.first_crds)
            && self.change == other.change
    }
}

impl Expansion {
    /// There is one source for each chart.
    pub fn new(listed: &Arc<Spec>, sources: Vec<Source>) -> Self {
        let mut spec = Spec::clone(listed);
        let contents = listed.charts.iter().zip(&sources).map(|(chart, source)| add(&mut spec, chart, source));
        let contents = contents.map(Arc::new).collect();
        Self { listed: listed.clone(), sources, spec: Arc::new(spec), contents }
    }

    pub fn is_of(&self, listed: &Arc<Spec>, sources: &[Source]) -> bool {
        Arc::ptr_eq(&self.listed, listed) && self.sources.iter().zip(sources).all(|(own, other)| own.is_same(other))
    }
}

fn add(spec: &mut Spec, chart: &WorkChart, source: &Source) -> Content {
    let mut render = source.render.as_deref().cloned().unwrap_or_default();
    if let Some(first) = &source.first_crds {
        render.crds.clone_from(&first.crds);
    }
    // The objects stay listed if a patch fails, so that they stay wanted.
    let (render, used, mut flaw) = match render.patched(&chart.patches, &key_of(chart)) {
        Ok((patched, used)) => (patched, used, None),
        Err(flaw) => (render, Vec::new(), Some(flaw)),
    };
    let count = spec.manifests.len() + render.crds.len() + render.objects.len();
    if count > MOST_OBJECTS {
        let message = format!("with it the Work has {count} objects, and holds {MOST_OBJECTS}; split the placement");
        return Content { flaw: Some(Outcome::stalled(Reason::TooLarge, message)), ..Content::default() };
    }
    if let Some(hook) = render.hooks.iter().find(|hook| hook.flaw.is_some()) {
        let message = format!("hook {}: {}", hook.identity, hook.flaw.clone().unwrap_or_default());
        flaw.get_or_insert(Outcome::stalled(Reason::InvalidManifest, message));
    }
    // Charts often bring the same CRD.
    let known = spec.manifests.iter().enumerate();
    let mut known: HashMap<_, _> = known.map(|(at, it)| ((it.identity.clone(), it.digest.clone()), at)).collect();
    let [crds, objects] = [render.crds, render.objects].map(|manifests| {
        let positions = manifests.into_iter().map(|manifest| {
            *known.entry((manifest.identity.clone(), manifest.digest.clone())).or_insert_with(|| {
                spec.add(manifest);
                spec.manifests.len() - 1
            })
        });
        positions.collect()
    });
    let patches: Vec<_> = used.iter().map(|used| (&used.target, &used.patch)).collect();
    let change = Digest::of_json(&(&source.change, patches)).to_string();
    Content { crds, objects, hooks: render.hooks.into_iter().map(Hook::new).collect(), change, flaw }
}

/// The release that the plain manifests of a placement or a Work make up.
pub fn key_of_manifests(work: &Work) -> Key {
    Key::new("", work.delivery.placement.as_ref().map_or_else(|| work.name.clone(), Key::to_string))
}

/// The plain manifests of `work` as a release, whose hooks may be in its other `parts`.
pub fn of_manifests(work: &Work, parts: &[&Work]) -> Content {
    let all = || parts.iter().copied().chain([work]).map(|part| &part.spec);
    let hooks = || all().flat_map(|spec| spec.hooks.iter().flatten());
    let manifests = all().flat_map(|spec| &spec.manifests[..spec.listed]).chain(hooks());
    let change: Digest = manifests.map(|it| Digest::of_json(&(&it.digest, &it.identity.namespace))).sum();
    // A hook needs its namespace, and may need a CRD.
    let (crds, objects) = (0..work.spec.listed).partition(|&at| work.spec.manifests[at].precedes_waves);
    Content { crds, objects, hooks: hooks().cloned().map(Hook::new).collect(), change: change.to_string(), flaw: None }
}

/// Whether the Work has this release, or is a part of the placement whose plain manifests it is.
pub fn names(work: &Work, release: &Key) -> bool {
    let has_chart = work.spec.charts.iter().any(|chart| key_of(chart) == *release);
    has_chart || (work.spec.hooks.is_some() && key_of_manifests(work) == *release)
}

/// The hooks and the objects of a release that is no longer wanted.
pub fn of_left(state: &State, work: &Work, parts: &[&Work]) -> (Vec<Hook>, Vec<Arc<Manifest>>) {
    let record = &state.record;
    let mut hooks = Vec::new();
    let mut objects = Vec::new();
    if record.is_of_chart() {
        // The hooks are those of the last render that reached the member.
        for render in state.render().into_iter().chain(state.previous_render()) {
            let patched = render.patched(&record.settings.patches, &record.key());
            let render = patched.map_or_else(|_| Render::clone(render), |(patched, _)| patched);
            hooks = render.hooks;
            objects.extend(render.crds.into_iter().chain(render.objects));
        }
    } else if work.deletion.is_some() {
        for spec in parts.iter().copied().chain([work]).map(|part| &part.spec) {
            hooks.extend(spec.hooks.iter().flatten().cloned());
            objects.extend_from_slice(&spec.manifests[..spec.listed]);
        }
    }
    (hooks.into_iter().map(Hook::new).collect(), objects)
}

/// Whether the Work would hold the release.
pub fn wants(work: &Work, release: &Key) -> bool {
    let has_it = names(work, release) && (!release.namespace.is_empty() || has_hooks(work) || work.awaits_manifests());
    has_it && work.stays() && !work.spec.policy.preview
}

pub fn has_hooks(work: &Work) -> bool {
    work.spec.hooks.as_ref().is_some_and(|hooks| !hooks.is_empty())
}
