//! What each reason means on each kind, and what to do about it. `docs/reference/reasons.md` is generated from this.

use super::Reason::{self, *};

/// The reasons of one kind.
pub struct Section {
    pub title: &'static str,
    /// Said before the table. May be empty.
    pub introduction: &'static str,
    pub explanations: &'static [Explanation],
}

pub struct Explanation {
    pub reasons: &'static [Reason],
    pub meaning: &'static str,
    pub remedy: &'static str,
}

const fn row(reasons: &'static [Reason], meaning: &'static str, remedy: &'static str) -> Explanation {
    Explanation { reasons, meaning, remedy }
}

pub const MANUAL: &[Section] =
    &[ANY_KIND, REGISTRATION, JOINING, AGENT_EVENTS, WORK, PLACEMENT, DIFF, QUERY, MEMBER_QUERY, DNS_BRIDGE];

#[rustfmt::skip]
const ANY_KIND: Section = Section {
    title: "Any kind",
    introduction: "",
    explanations: &[
        row(&[InvalidSpec], "the spec is wrong in a way that its schema cannot tell; nothing was changed",
            "correct the field that the message names"),
        row(&[AgentTooOld], "the spec has a field or function that the member's agent does not know, so it leaves the object alone",
            "upgrade the agent, or drop the field"),
    ],
};

#[rustfmt::skip]
const REGISTRATION: Section = Section {
    title: "ClusterRegistration",
    introduction: "`Issued` has the reasons of the hub's own steps, `Joined` those of joining, `Connected` those of heartbeats and credentials, `AgentCurrent` those of an update, and `Gateway` those of the tunnel.",
    explanations: &[
        row(&[Issued, Joined, Connected, Current, Bootstrapped], "that step is done", "nothing"),
        row(&[NoHubAddress], "the hub cannot tell how members reach it",
            "set the chart value `publicURL`, or `spec.hub.server`"),
        row(&[IssueFailed], "the hub cannot write the member's namespace, roles or token, and tries again",
            "remove the cause in the message, such as a quota or an admission policy"),
        row(&[NamespaceTerminating], "the member's namespace on the hub is still being deleted",
            "wait; if it lasts, see that namespace's conditions"),
        row(&[NotIssued, NotJoined], "an earlier step is open", "see the condition `Issued` or `Joined`"),
        row(&[AwaitingAgent, Joining], "no agent has come, or it has not yet used its credential",
            "apply `agent.yaml`; then see the agent's Events, below"),
        row(&[AwaitingKubeconfig], "the Secret of `spec.bootstrap` or its key is not there",
            "wait for it, or correct the reference"),
        row(&[KubeconfigRefused], "that kubeconfig runs a command, names a file or is broken",
            "give one with its credential inline"),
        row(&[BootstrapFailed], "the hub cannot apply `agent.yaml` with it",
            "check that the hub reaches the member, and the kubeconfig's rights"),
        row(&[JoinExpired, CredentialExpired], "the token ran out, unused or while the member was offline",
            "raise `spec.reissue`, and apply `agent.yaml` again"),
        row(&[CredentialShortened], "the hub's API server grants tokens less than `credentialTTL`, so the member may be offline for less long",
            "set `credentialType: Static`, or lower `credentialTTL` to accept it"),
        row(&[IdentityMismatch], "another cluster holds this name, or this cluster has another name",
            "use the right registration; for a rebuilt cluster, raise `spec.reissue`"),
        row(&[Disconnected], "no heartbeat for four periods, 40 s by default; its workloads run on", "check the agent's pod and Events"),
        row(&[Updating, AwaitingTurn], "a new agent is starting, or other members go first",
            "wait; if it lasts, look at the new pod, and take back a broken image"),
        row(&[UpdateFailed], "the member refused the changed agent", "correct `spec.agent` as the message says"),
        row(&[WorkRoleMissing], "the ClusterRole that `workRole` names is absent or empty on the member",
            "create it there, or correct the name"),
        row(&[ApplyAgentYAML], "the change needs rights that the agent lacks",
            "apply `agent.yaml` from the ConfigMap `agent`"),
        row(&[ManagedElsewhere], "the agent differs from `spec.agent`, and belongs to Helm or a GitOps tool",
            "change it there"),
        row(&[NoDeployment], "the agent does not run from its Deployment", "nothing, if that is meant"),
        row(&[NewAddressFailed], "the agent cannot use the new address or CA, and keeps the old one",
            "correct `spec.hub`"),
        row(&[Connecting], "the agent is opening its tunnel to the gateway", "wait"),
        row(&[GatewayUnreachable], "the agent cannot open its tunnel, and tries again",
            "turn the gateway on for the hub, or see its pods"),
        row(&[Forbidden], "the member has not granted the level of `spec.agent.gateway`",
            "apply `agent.yaml` from the ConfigMap `agent`, or set the agent chart's value `gateway`"),
        row(&[DebugSession], "an Event: a user entered or deleted a pod through the gateway", "nothing, if that is meant"),
        row(&[Leaving], "the registration is being deleted",
            "wait; an offline member holds it up for two minutes at most"),
    ],
};

#[rustfmt::skip]
const JOINING: Section = Section {
    title: "JoinToken and JoinRequest",
    introduction: "A JoinToken also has the reasons of a registration's `Issued`. A site's agent repeats its request's reason as an Event.",
    explanations: &[
        row(&[Issued, Approved], "sites can join with the token; this site may", "nothing"),
        row(&[AwaitingApproval], "the token is `Manual`, the site or its name was in the fleet before, or a placement has values for that name",
            "compare the cluster ID, and run the `pennant token approve` in the message"),
        row(&[TokenExpired], "`ttl` has passed, and the token is revoked", "raise `ttl`, and give the site the new `agent.yaml`"),
        row(&[TokenFull], "the token has been used `maxClusters` times, or the quota for requests is used up",
            "raise `maxClusters`"),
        row(&[InvalidName], "the site's name is not a member's name, or lacks the prefix",
            "correct the ConfigMap `pennant-agent/cluster`"),
        row(&[NameConflict], "the name is taken, or someone else made the token's namespace", "do as the message says"),
        row(&[IdentityMismatch], "this cluster is a member under another name", "run `pennant leave` for that name first"),
    ],
};

#[rustfmt::skip]
const AGENT_EVENTS: Section = Section {
    title: "The agent's Events",
    introduction: "An agent that cannot reach the hub says why on its own cluster: `kubectl -n pennant-agent get events`.",
    explanations: &[
        row(&[AwaitingJoinSecret], "there is no Secret `hub-join`", "apply `agent.yaml` from the Secret `join`"),
        row(&[InvalidKubeconfig], "a kubeconfig of the hub cannot be used", "apply `agent.yaml` again, unedited"),
        row(&[HubNameUnknown], "the member's DNS does not know the name of the hub, or of its `http` or `https` proxy",
            "add the name, or set `spec.hub.server`"),
        row(&[HubUnreachable], "the connection is refused or times out",
            "open the firewall, or set `spec.hub.server` or `proxyURL`"),
        row(&[HubCertificateRejected], "the certificate of the hub or its `https` proxy is from another authority, for other names, or out of date",
            "check the member's clock; set `spec.hub.caBundle` or `tlsServerName`"),
        row(&[TokenRejected, RightsMissing], "the token was used by another cluster, was revoked or has expired, or the registration is gone, or the hub was rebuilt",
            "after a leave, remove the agent; if `status.member.id` is another cluster, register this one under its own name; else raise `spec.reissue`, and apply `agent.yaml` again"),
        row(&[NotTheHub], "something else answers at that address", "correct `spec.hub.server`"),
        row(&[HubNotAnswering], "the API server answers, but `pennant hub` does not", "check the hub's pods"),
        row(&[HubBusy], "the hub's API server is overloaded", "wait"),
        row(&[MemberCallFailed], "a call to the member's own API server failed",
            "if it lasts, apply `agent.yaml` again"),
        row(&[NotKept], "`keepManifests` is set, and a Work cannot be stored on the member; it is still applied",
            "remove the cause in the message"),
        row(&[RightsNarrowed], "the agent gave up a role, as `spec.agent` asked", "nothing"),
    ],
};

#[rustfmt::skip]
const WORK: Section = Section {
    title: "Work",
    introduction: "A Work's conditions sum up `status.manifestConditions`, where each manifest has its own reason. It is `InvalidSpec` if it is in no member's namespace, an `ignore` path is malformed, or the hub's Work CRD is not Pennant's.",
    explanations: &[
        row(&[Applied, Available], "the manifest is in force; the object is healthy", "nothing"),
        row(&[Progressing], "the object is rolling out", "wait; the message says for what"),
        row(&[Failed], "a Job or Pod failed, or a rollout passed its deadline",
            "look at the object on the member, and change the manifest"),
        row(&[OutcomeUnknown], "a Job was removed before the agent saw it end", "change it to run it again"),
        row(&[NotApplied, NotFound], "its health is open, because it is not applied", "see the condition `Applied`"),
        row(&[Preview], "`policy.preview` is set", "read the `diff`, then unset it"),
        row(&[Fetching], "the agent cannot get the shared manifests from the hub, and leaves their objects alone", "see the message; the hub stores lost ones again"),
        row(&[Rendering, Rendered], "the member is rendering a chart, or has", "nothing"),
        row(&[RenderFailed], "a chart cannot be rendered, so nothing is changed or pruned",
            "correct the chart or its values; if the cause was on the member, run `pennant retry`"),
        row(&[HookRunning], "a hook is running, and what comes after it waits", "wait"),
        row(&[HookFailed], "a hook failed or ran out of time, which stops the change on that cluster",
            "change the content, or remove the cause and run `pennant retry`"),
        row(&[CutOff], "the agent could not reach the hub after a change, and undid it",
            "correct the change; if the hub was down, run `pennant retry`"),
        row(&[AwaitingWave], "an object of an earlier wave is not available", "see the object that the message names"),
        row(&[OwnedElsewhere], "another object owns it", "deliver the owner instead, or remove the ownerReference"),
        row(&[Conflict], "another Work has a different manifest for it", "make the two equal, or remove one"),
        row(&[ManagedElsewhere], "Argo CD or Flux tracks it",
            "stop that sync, then add the tool to `policy.takeoverFrom`"),
        row(&[AlreadyExists, Differs], "`policy.takeover` forbids taking it over",
            "make the manifest match the `diff`, or change the policy"),
        row(&[Drifted], "it was changed, and `policy.drift` is `Report`; or a controller keeps changing it",
            "undo that, or add the field to `policy.ignore`"),
        row(&[InvalidManifest, Duplicate], "the manifest is wrong, or is in the Work twice", "correct or remove it"),
        row(&[UnknownKind], "the member does not serve its kind",
            "install the CRD, or correct `apiVersion` and `kind`"),
        row(&[Immutable], "it changes a field that cannot change",
            "restore the value, rename the object, delete it on the member, or annotate it with `pennant.dev/recreate`"),
        row(&[Forbidden], "the member is `ReadOnly`, or its `workRole` does not allow it", "widen `spec.agent.access` or `workRole`, and apply `agent.yaml` again"),
        row(&[Forbidden], "a team's Work reaches beyond its namespace or role, or the namespace does not enforce Pod Security",
            "remove the object; or label the namespace on the member as the message says"),
        row(&[Rejected], "an admission check refuses it, or its address or port is taken; it is retried", "do as the message says"),
        row(&[ApplyFailed], "the apply failed, and is retried", "if it lasts, remove the cause in the message"),
        row(&[Terminating], "the object is being deleted, and is created afterwards", "wait, or see its finalizers"),
        row(&[TooLarge], "the Work has no room left for its status, so nothing of it is applied", "split it, or use a placement, which does"),
        row(&[Pruning, Deleting], "objects that left the Work, or all of them, are being removed",
            "wait; the message says for what"),
        row(&[RemovalHeld], "objects are not pruned until what replaces them is applied, or has rolled out",
            "remove the cause in the message, or confirm with the command there"),
        row(&[Disconnected], "the member is offline, so `Applied` and `Available` may be out of date", "see its registration"),
        row(&[RemovalFailed], "an object cannot be deleted or released, which is retried", "remove the cause in the message"),
        row(&[HubRewound], "the hub went back to an older spec, as after a restore, so the agent holds",
            "check the spec, and change it to go on"),
        row(&[AppliedWorkDeleted], "someone is deleting the member's record; its objects are picked up again afterwards",
            "wait"),
        row(&[AppliedWorkFailed], "the agent cannot write that record, and tries again", "if it lasts, apply `agent.yaml` again"),
        row(&[Removed], "a deleted Work's objects are all deleted or released, and the Work is about to go", "nothing"),
        row(&[DriftRepaired, Recreated, Deleted, Released, Releasing], "Events on what was done to objects", "nothing"),
    ],
};

#[rustfmt::skip]
const PLACEMENT: Section = Section {
    title: "ClusterResourcePlacement and ResourcePlacement",
    introduction: "`status.problems` also repeats the reasons of a cluster's registration and Work.",
    explanations: &[
        row(&[Available], "every connected cluster runs this revision", "nothing"),
        row(&[RollingOut, Soaking], "the revision is on its way, or a stage is waiting out its `soak`", "wait"),
        row(&[AwaitingApproval], "the next stage has `approval: Manual`", "run the `pennant approve` in the message"),
        row(&[Verifying], "a stage's `verify` has not yet held for the whole `soak`", "wait"),
        row(&[VerificationFailed], "a stage's `verify` did not hold in time, so the rollout has stopped",
            "look at the rows or the missing clusters in the message; fix or revert, or run `pennant retry`"),
        row(&[AwaitingWindow], "a cluster is outside its `maintenanceWindows`",
            "wait; in an emergency, set `rollout.ignoreWindows`"),
        row(&[Frozen], "that cluster is frozen, so it is given nothing and loses nothing", "run `pennant unfreeze`"),
        row(&[AwaitingDependency], "a placement in `dependsOn` is not available on that cluster, or does not select it",
            "see that placement; to do without it on other clusters, make it `optional`"),
        row(&[Suspended, Preview], "`spec.suspend` or `policy.preview` is set", "unset it"),
        row(&[NoClusters], "the selector matches no cluster", "compare it with `kubectl get creg --show-labels`"),
        row(&[NotEnoughClusters], "fewer clusters can be picked than `pick.count`; those that exist are served",
            "add or bring back clusters, or lower the count"),
        row(&[AwaitingReplacement], "that cluster is no longer picked, and is emptied once the picked ones are available",
            "wait, or see why they are not"),
        row(&[Forbidden], "a ResourcePlacement's namespace is granted no clusters, or it reaches beyond that namespace",
            "ask for the annotation `pennant.dev/place-clusters`, or remove what the message names"),
        row(&[NoClusterConnected], "all selected clusters are offline", "see their registrations"),
        row(&[Unavailable], "a cluster has the revision, and is failing outside a rollout", "see its Work"),
        row(&[ProgressDeadlineExceeded], "updated clusters did not become available, so the rollout has stopped",
            "fix or revert; that goes to the broken clusters first"),
        row(&[RolledBack], "the revision failed or was rolled back by hand, so the clusters get an earlier one",
            "change the content, or run `pennant retry` to try the revision again"),
        row(&[StageUnavailable], "no cluster of a stage can try the revision", "bring one back, or change the stage"),
        row(&[Fetching], "the hub is downloading a chart", "wait"),
        row(&[SourceMissing, SourceTerminating], "a named object, key, namespace, kind, chart or version does not exist, or a namespace or CRD that objects came from is being deleted on the hub",
            "restore it, or remove it from the spec"),
        row(&[SourceUnreadable], "the hub cannot read a selected kind, or one that it has delivered objects of; or a chart's repository is down, slow or refuses the login",
            "add the kind to the chart value `placement.readRules`, or repair its API; for a repository, see the message"),
        row(&[SourceInvalid], "a file does not parse, is empty, or contradicts another source; or a chart's archive is refused", "correct the place that the message names"),
        row(&[OverrideFailed], "a patch fails for a cluster, which keeps what it has",
            "correct the patch, or give the cluster the missing value"),
        row(&[TooLarge], "one object does not fit into a Work", "make it smaller"),
        row(&[ReadOnly], "that member's agent may not apply Works", "deselect it, or change `spec.agent.access`"),
        row(&[NoReport], "the agent has not reported on its Work", "see the agent's log"),
        row(&[WorkExists], "a Work of that name is someone else's", "delete it, or rename the placement"),
        row(&[WorkTerminating, HandingOver, Deleting], "a Work is being removed, or waits for another placement to take its objects",
            "wait"),
        row(&[Released], "an Event: a team has lost clusters, on which its objects keep running", "ask the administrator, if that is a mistake"),
        row(&[ReadFailed], "a call to the hub's API server keeps failing before the rollout can be planned",
            "remove the cause in the message"),
        row(&[WriteFailed], "the hub cannot write a Work, and tries again", "remove the cause in the message"),
        row(&[RemovalHeld], "clusters stopped matching or objects left the content, and `confirmRemoval` holds that loss; or placements that depend on this one are still on a cluster",
            "put them back, or confirm with the command in the message"),
    ],
};

#[rustfmt::skip]
const DIFF: Section = Section {
    title: "PlacementDiff",
    introduction: "It also has the reasons that the placement and its Works would have. A MemberDiff is `Answered`, or has the reason why not.",
    explanations: &[
        row(&[Answered], "every cluster has said what would change", "read `status.groups`"),
        row(&[ClustersMissing], "some clusters have not", "see `status.missing`"),
        row(&[NotJoined, Disconnected], "that cluster is not there to ask", "see its registration"),
        row(&[NoReport], "that cluster has not answered in time", "raise `--timeout`, or see the agent's log"),
        row(&[Error], "a member failed to answer, or the hub refused its answer as malformed", "remove the cause in the message"),
        row(&[Forbidden], "it is neither in `pennant-fleet` nor in a team's namespace, or names a source that the live placement does not read in that way",
            "put that source in the files, or have someone run the diff who may write the placement"),
    ],
};

#[rustfmt::skip]
const QUERY: Section = Section {
    title: "MultiClusterQuery",
    introduction: "",
    explanations: &[
        row(&[Answered, Satisfied], "every cluster has answered; every `expect` holds", "nothing"),
        row(&[Pending], "a cluster has not answered this spec yet, or not since it came back, or the write budget holds its changes back", "wait"),
        row(&[PartlyAnswered, ClustersMissing, NoAnswers], "some or all clusters are missing from the answer",
            "see `status.problems`; `maxMissing` lets a verdict do without some"),
        row(&[NotJoined, Disconnected], "that cluster is not there to ask", "see its registration"),
        row(&[NoClusters], "no cluster is selected",
            "check the selector, and the namespace's annotation `pennant.dev/query-clusters`"),
        row(&[Forbidden], "the query reaches beyond its namespace, or a member refuses it",
            "ask in `pennant-fleet`, or add the rule in the message to `spec.agent.queryRules`"),
        row(&[NotServed], "a member does not have that resource; the message has the nearest name", "correct the name, or set `optional: true`"),
        row(&[Error], "a member failed to answer, as when an API is down, or the hub refused its answer as malformed", "remove the cause in the message"),
        row(&[Behind], "the hub is out of write budget for this status, or cannot follow the members' answers", "lower `limit`, or raise the hub's `--query-write-budget`"),
        row(&[OverBudget], "there are too many pairs of query and member", "delete queries, or select fewer clusters"),
        row(&[NotSatisfied], "an `expect` is false", "look at the rows"),
        row(&[ExpressionFailed], "an expression failed, so there is no verdict",
            "see `firstError`; read optional fields with `.?`"),
        row(&[Inexact], "there are too many groups to count exactly", "group by fewer values"),
    ],
};

#[rustfmt::skip]
const MEMBER_QUERY: Section = Section {
    title: "MemberQuery",
    introduction: "The agent writes these. The query that a MemberQuery belongs to sums them up.",
    explanations: &[
        row(&[Answered], "the answer is current", "nothing"),
        row(&[Pending], "the member is still reading, or sending its pages", "wait"),
        row(&[Failed], "the member cannot answer", "see the query's `status.problems`"),
    ],
};

#[rustfmt::skip]
const DNS_BRIDGE: Section = Section {
    title: "DNSBridge",
    introduction: "",
    explanations: &[
        row(&[Published], "all names resolve", "nothing"),
        row(&[NoServices], "the vcluster has no headless Service here yet; the bridge is Ready",
            "nothing, or check the namespace and `spec.virtualCluster`"),
        row(&[PartlyPublished], "some names are left out", "see `status.problems`"),
        row(&[InvalidName], "a pod's name is not a DNS label, usually for a dot; its hostname is still published", "shorten or rename it"),
        row(&[NameConflict], "two ready pods have one hostname under one Service; neither gets it, and each keeps its name on the host", "rename one"),
        row(&[ReadFailed, WriteFailed], "a call to the API server fails; the records stay as they are",
            "check the ClusterRole `pennant:dns`"),
    ],
};
