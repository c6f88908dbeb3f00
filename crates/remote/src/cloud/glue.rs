//! Finding Glue's endpoint, and signing the requests to it.

use std::sync::Arc;
use std::time::Duration;

use http::header::CONTENT_TYPE;
use http::{StatusCode, Uri};
use keepone_base::{Error, Result};
use object_store::ClientOptions;
use object_store::aws::{
    AmazonS3Builder, AmazonS3ConfigKey as Key, AwsAuthorizer, AwsCredentialProvider,
};
use object_store::client::{HttpClient, HttpConnector, ReqwestConnector};
use serde_json::Value;

use super::failure::Explainer;
use super::reply::chain;
use super::settings::{GLUE_ENDPOINT, Settings};
use super::{Cause, aws, clients};
use crate::address::Cloud;
use crate::glue::{GlueFault, GlueService};
use crate::network::Network;
use crate::options::Options;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(90);

struct Glue {
    target: Target,
    explainer: Explainer,
    network: Network,
}

struct Target {
    endpoint: Uri,
    region: String,
    max_retries: usize,
    credentials: AwsCredentialProvider,
    client: HttpClient,
}

/// `region` is the one in the table's URL, if that has one.
pub fn connect(region: Option<&str>, options: &Options) -> Result<Arc<dyn GlueService>> {
    options.check_names()?;
    let settings = Settings::gather(Cloud::S3, options);
    let network = Network::start()?;
    let explainer = Explainer::new(Cloud::S3, "Glue".to_owned(), settings.secrets());
    let target = network.wait(Target::find(region, &settings));
    Ok(Arc::new(Glue {
        target: target.map_err(|cause| -> Error { explainer.unusable(cause.as_ref()) })?,
        explainer,
        network,
    }))
}

impl Target {
    async fn find(region: Option<&str>, settings: &Settings) -> Result<Self, Cause> {
        // Plain HTTP is only ever used for an endpoint that was written so.
        let mut options = ClientOptions::new()
            .with_timeout(REQUEST_TIMEOUT)
            .with_allow_http(true);
        let mut builder = AmazonS3Builder::new();
        for (key, value) in settings.parsed() {
            match key {
                Key::Client(key) => options = options.with_config(key, value),
                key => builder = builder.with_config(key, value),
            }
        }

        let [profile_region, profile_endpoint] =
            aws::in_profile(settings, ["region", "endpoint_url"]).await?;
        let endpoint = (settings.get(GLUE_ENDPOINT).map(str::to_owned))
            .or(builder.get_config_value(&Key::Endpoint))
            .or(profile_endpoint);
        let region = (region.map(str::to_owned))
            .or(builder.get_config_value(&Key::Region))
            .or(profile_region)
            .or(endpoint.as_ref().map(|_| "us-east-1".to_owned()))
            .ok_or("no region is set; set AWS_REGION, or write glue://REGION/DATABASE.TABLE")?;
        let endpoint = parse_endpoint(&endpoint.unwrap_or_else(|| usual_endpoint(&region)))?;

        // S3's client knows every source of credentials. It is asked for nothing else.
        let builder = builder.with_region(&region).with_bucket_name("unused");
        let builder = aws::complete(builder, "unused", settings, &options).await?;
        Ok(Self {
            endpoint,
            region,
            max_retries: clients::retry(settings)?.max_retries,
            credentials: builder.build()?.credentials().clone(),
            client: ReqwestConnector::default().connect(&options)?,
        })
    }
}

fn usual_endpoint(region: &str) -> String {
    let country = if region.starts_with("cn-") { ".cn" } else { "" };
    format!("https://glue.{region}.amazonaws.com{country}")
}

fn parse_endpoint(text: &str) -> Result<Uri, Cause> {
    let is_usable = |uri: &Uri| {
        let has_bad_port = uri.port().is_none()
            && uri.authority().map(|authority| authority.as_str()) != uri.host();
        matches!(uri.scheme_str(), Some("http" | "https")) && !has_bad_port
    };
    let endpoint = text.parse().ok().filter(is_usable);
    Ok(endpoint.ok_or("the endpoint must be a URL that starts with https:// or http://")?)
}

impl GlueService for Glue {
    fn send(&self, action: &str, request: Vec<u8>) -> Result<Vec<u8>, GlueFault> {
        self.network.wait(self.exchange(action, request))
    }

    fn region(&self) -> &str {
        &self.target.region
    }

    fn max_retries(&self) -> usize {
        self.target.max_retries
    }
}

impl Glue {
    async fn exchange(&self, action: &str, body: Vec<u8>) -> Result<Vec<u8>, GlueFault> {
        let target = &self.target;
        let credential = target.credentials.get_credential().await;
        let credential =
            credential.map_err(|cause| GlueFault::NoCredentials(self.reason(&cause)))?;
        let no_answer = |cause: &(dyn std::error::Error + 'static)| {
            let host = target.endpoint.host().unwrap_or_default();
            GlueFault::NoAnswer(format!("cannot reach {host} ({})", self.reason(cause)))
        };

        let mut request = http::Request::post(&target.endpoint)
            .header(CONTENT_TYPE, "application/x-amz-json-1.1")
            .header("x-amz-target", format!("AWSGlue.{action}"))
            .body(body.into())
            .map_err(|cause| no_answer(&cause))?;
        AwsAuthorizer::new(&credential, "glue", &target.region).authorize(&mut request, None);

        let response = target.client.execute(request).await;
        let (head, body) = response.map_err(|cause| no_answer(&cause))?.into_parts();
        let body = body.bytes().await.map_err(|cause| no_answer(&cause))?;
        if head.status.is_success() {
            return Ok(body.into());
        }
        let kind = head.headers.get("x-amzn-errortype");
        Err(self.refusal(head.status, kind.and_then(|kind| kind.to_str().ok()), &body))
    }

    fn refusal(&self, status: StatusCode, kind: Option<&str>, body: &[u8]) -> GlueFault {
        let body: Value = serde_json::from_slice(body).unwrap_or_default();
        // It may come as `namespace#Code:URL`.
        let kind = body["__type"].as_str().or(kind).unwrap_or_default();
        let kind = kind.split(':').next().unwrap_or_default();
        // After a bad signature, later lines repeat the request with its session token.
        let message = body["Message"].as_str().or(body["message"].as_str());
        let message = message.and_then(|message| message.lines().next());
        GlueFault::Answer {
            status: status.as_u16(),
            code: kind.rsplit('#').next().unwrap_or_default().to_owned(),
            message: self
                .explainer
                .blanked(message.unwrap_or_default().to_owned()),
        }
    }

    fn reason(&self, cause: &(dyn std::error::Error + 'static)) -> String {
        let innermost = chain(cause).last().unwrap_or(cause);
        self.explainer.blanked(innermost.to_string())
    }
}
