//! Finds a cluster the way kubectl does.

use std::path::PathBuf;

use anyhow::anyhow;
use base64::{Engine, prelude::BASE64_STANDARD};
use kube::{
    Config,
    config::{AuthInfo, KubeConfigOptions, Kubeconfig, KubeconfigError},
};
use pennant_api::gateway;
use pennant_runtime::{Cluster, text};
use serde_json::json;

const PROXY_SCHEMES: [&str; 4] = ["http", "https", "socks5", "socks5h"];
/// It does not quote the value, which may hold a password.
const UNUSABLE_PROXY: &str = "the proxy in HTTPS_PROXY, https_proxy or the kubeconfig's proxy-url cannot be used; \
                              write it as http://HOST:PORT, or with https:// or socks5://";

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct Connection {
    /// The kubeconfig file [default: $KUBECONFIG, then ~/.kube/config, then the pod's ServiceAccount]
    #[arg(long, global = true, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig context [default: the current one]
    #[arg(long, global = true, value_name = "NAME")]
    pub context: Option<String>,
}

pub struct Connected {
    pub cluster: Cluster,
    pub config: Config,
    /// The pod's ServiceAccount is in use, so the server's address works only inside the cluster.
    pub in_cluster: bool,
}

impl Connected {
    /// The text of a kubeconfig with which another program reaches this cluster as `user`.
    pub fn kubeconfig_as(&self, user: &str) -> String {
        let config = &self.config;
        let pem =
            |der| format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", BASE64_STANDARD.encode(der));
        let authorities = config.root_cert.as_ref().filter(|_| config.root_cert_file.is_none());
        let cluster = json!({
            "server": config.cluster_url.to_string(),
            "certificate-authority": config.root_cert_file,
            "certificate-authority-data": authorities.map(|all| BASE64_STANDARD.encode(all.iter().map(pem).collect::<String>())),
            "insecure-skip-tls-verify": config.accept_invalid_certs,
            "tls-server-name": config.tls_server_name,
            "proxy-url": config.proxy_url.as_ref().map(ToString::to_string),
        });
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "member", "cluster": cluster}],
            "users": [{"name": "member", "user": AuthInfo { impersonate: Some(user.into()), ..config.auth_info.clone() }}],
            "contexts": [{"name": "member", "context": {"cluster": "member", "user": "member"}}],
            "current-context": "member",
        });
        kubeconfig.to_string()
    }
}

impl Connection {
    /// Refuses a context that `pennant kubeconfig` wrote, whose errors would all point the wrong way.
    pub async fn connect(&self) -> anyhow::Result<Connected> {
        let connected = self.connect_for_reading().await?;
        anyhow::ensure!(
            !connected.config.cluster_url.path().contains(&format!("/apis/{}/", gateway::GROUP)),
            "this context leads through the gateway to a member, and this command needs a cluster's own context; \
             for the hub, use its context, and choose members with --cluster"
        );
        Ok(connected)
    }

    pub async fn connect_for_reading(&self) -> anyhow::Result<Connected> {
        let kubeconfig = self.read_kubeconfig()?;
        let in_cluster = kubeconfig.is_none();
        let config = match kubeconfig {
            Some(kubeconfig) => self.choose_context(kubeconfig).await?,
            None => Config::incluster().map_err(|_| {
                anyhow!("found no kubeconfig, and this is not a pod: pass --kubeconfig or set KUBECONFIG")
            })?,
        };
        let cluster = Cluster::connect(config.clone()).map_err(explain_client)?;
        Ok(Connected { cluster, config, in_cluster })
    }

    /// A kubeconfig that was asked for and is wrong is an error. Falling back would act on another cluster.
    pub fn read_kubeconfig(&self) -> anyhow::Result<Option<Kubeconfig>> {
        let listed = std::env::var_os("KUBECONFIG").filter(|paths| !paths.is_empty());
        let files: Vec<PathBuf> = match (&self.kubeconfig, &listed) {
            (Some(file), _) => vec![file.clone()],
            (None, Some(paths)) => std::env::split_paths(paths).filter(|file| file.exists()).collect(),
            (None, None) => std::env::home_dir()
                .map(|home| home.join(".kube/config"))
                .into_iter()
                .filter(|file| file.exists())
                .collect(),
        };
        if files.is_empty() {
            return match (listed, &self.context) {
                (Some(paths), _) => Err(anyhow!("KUBECONFIG is {paths:?}, and no such file exists")),
                (None, Some(context)) => Err(anyhow!("found no kubeconfig to look for context {context:?} in")),
                (None, None) => Ok(None),
            };
        }
        let merge = |merged: Kubeconfig, file: &PathBuf| {
            Kubeconfig::read_from(file).and_then(|next| merged.merge(next)).map_err(|error| {
                // A parser quotes the lines around a mistake, and those may hold a credential.
                let error = error.to_string();
                anyhow!("cannot read the kubeconfig {}: {}", file.display(), error.lines().next().unwrap_or_default())
            })
        };
        files.iter().try_fold(Kubeconfig::default(), merge).map(Some)
    }

    async fn choose_context(&self, kubeconfig: Kubeconfig) -> anyhow::Result<Config> {
        let names: Vec<_> = kubeconfig.contexts.iter().map(|context| &context.name).collect();
        let choice = if names.is_empty() { "it has none".into() } else { format!("it has {}", text::list(&names, 10)) };
        let current = kubeconfig.current_context.as_ref().filter(|name| !name.is_empty());
        let Some(context) = self.context.as_ref().or(current).cloned() else {
            anyhow::bail!("the kubeconfig has no current context, and --context names none: {choice}");
        };
        anyhow::ensure!(names.contains(&&context), "the kubeconfig has no context {context:?}: {choice}");
        let options = KubeConfigOptions { context: Some(context.clone()), ..KubeConfigOptions::default() };
        let config = Config::from_custom_kubeconfig(kubeconfig, &options).await;
        with_proxy_scheme(config.map_err(|error| explain_context(error, &context))?)
    }
}

/// For kubectl, a proxy without a scheme speaks HTTP.
fn with_proxy_scheme(mut config: Config) -> anyhow::Result<Config> {
    let Some(proxy) = &config.proxy_url else { return Ok(config) };
    match proxy.scheme_str() {
        Some(scheme) => anyhow::ensure!(PROXY_SCHEMES.contains(&scheme), UNUSABLE_PROXY),
        None => config.proxy_url = Some(format!("http://{proxy}").parse().map_err(|_| anyhow!(UNUSABLE_PROXY))?),
    }
    Ok(config)
}

fn explain_context(error: KubeconfigError, context: &str) -> anyhow::Error {
    match error {
        KubeconfigError::ParseProxyUrl(_) => anyhow!(UNUSABLE_PROXY),
        KubeconfigError::ParseNoProxy(cause) => anyhow!(
            "NO_PROXY or no_proxy cannot be used: {cause}; keep only host names, addresses and CIDR ranges in it, \
             with one comma between them and none at either end"
        ),
        _ => anyhow!("the kubeconfig's context {context:?} cannot be used: {error}"),
    }
}

fn explain_client(error: pennant_runtime::Error) -> anyhow::Error {
    if error.to_string().contains("UnsupportedCertVersion") {
        return anyhow!(
            "the kubeconfig's client-certificate is X.509 version 1, and only version 3 can be used; have it signed \
             again with an extension, as by `openssl x509 -req -extfile <(echo extendedKeyUsage=clientAuth) ...`"
        );
    }
    anyhow!("the kubeconfig cannot be used: {error}")
}
