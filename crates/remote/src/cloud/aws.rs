//! What the AWS command line finds and `object_store` does not: profiles, roles and single sign-on.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use aws_config::Region;
use aws_config::default_provider::credentials::DefaultCredentialsChain;
use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_credential_types::Credentials;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider};
use aws_smithy_http_client::tls::{self, rustls_provider::CryptoMode};
use object_store::aws::{
    AmazonS3Builder, AmazonS3ConfigKey as Key, AwsCredential, resolve_bucket_region,
};
use object_store::{ClientOptions, CredentialProvider};
use tokio::sync::Mutex;

use super::Cause;
use super::failure::NoCredentials;
use super::settings::{PROFILE, Settings};

/// Credentials are renewed this long before they expire, so that they outlast a request's retries.
const RENEWAL: Duration = Duration::from_secs(300);
/// Some sources give the same credentials until shortly before their end. They are asked no more often than this.
const SHORTEST_USE: Duration = Duration::from_secs(5);

/// Adds the endpoint, the region and the credentials, where the settings leave them open.
pub async fn complete(
    mut builder: AmazonS3Builder,
    bucket: &str,
    settings: &Settings,
    options: &ClientOptions,
) -> Result<AmazonS3Builder, Cause> {
    let option = |wanted: Key| {
        settings
            .parsed_options()
            .find(|(key, _): &(Key, _)| *key == wanted)
            .map(|(_, value)| value)
    };
    let named = settings.option(&PROFILE);
    let [profile_region, profile_endpoint] =
        in_profile(settings, ["region", "endpoint_url"]).await?;
    if option(Key::RoleArn).is_some() && option(Key::WebIdentityTokenFile).is_none() {
        return Err(
            "to assume a role, put role_arn in a profile and name that with aws_profile".into(),
        );
    }

    let endpoint = (option(Key::S3Endpoint)
        .or(option(Key::Endpoint))
        .map(str::to_owned))
    .or(builder.get_config_value(&Key::S3Endpoint))
    .or(builder.get_config_value(&Key::Endpoint))
    .or(profile_endpoint);
    let region = match (
        builder.get_config_value(&Key::Region).or(profile_region),
        &endpoint,
    ) {
        (Some(region), _) => region,
        (None, Some(_)) => "us-east-1".to_owned(),
        (None, None) => resolve_bucket_region(bucket, options).await?,
    };
    if let Some(endpoint) = endpoint {
        if !endpoint
            .parse::<http::Uri>()
            .is_ok_and(|uri| matches!(uri.scheme_str(), Some("http" | "https")))
        {
            return Err("the endpoint must be a URL that starts with https:// or http://".into());
        }
        builder = builder.with_config(Key::S3Endpoint, endpoint);
    }

    let has_keys = [Key::AccessKeyId, Key::SecretAccessKey]
        .iter()
        .any(|key| builder.get_config_value(key).is_some());
    let sources = [
        Key::WebIdentityTokenFile,
        Key::ContainerCredentialsRelativeUri,
        Key::ContainerCredentialsFullUri,
        Key::MetadataEndpoint,
    ];
    if !has_keys && sources.into_iter().all(|key| option(key).is_none()) {
        builder = builder.with_credentials(Arc::new(
            Renewing::new(named, Region::new(region.clone())).await,
        ));
    }
    Ok(builder.with_region(region))
}

/// Some settings of the profile in use.
pub async fn in_profile<const N: usize>(
    settings: &Settings,
    names: [&str; N],
) -> Result<[Option<String>; N], Cause> {
    let named = settings.option(&PROFILE);
    let (files, variables) = (Default::default(), Default::default());
    let profiles = aws_config::profile::load(
        &files,
        &variables,
        &Default::default(),
        named.map(|name| name.to_owned().into()),
    )
    .await?;
    if let Some(name) = named.filter(|name| profiles.get_profile(name).is_none()) {
        return Err(
            format!("there is no profile '{name}' in ~/.aws/config or ~/.aws/credentials").into(),
        );
    }
    Ok(names.map(|name| profiles.get(name).map(str::to_owned)))
}

#[derive(Debug)]
struct Renewing {
    provider: SharedCredentialsProvider,
    current: Mutex<Option<Held>>,
}

#[derive(Debug)]
struct Held {
    credentials: Credentials,
    /// `None` if they do not expire.
    renew_at: Option<SystemTime>,
}

impl Held {
    /// Credentials that are near their end already serve for half of the time that they have left.
    fn new(credentials: Credentials) -> Self {
        let now = SystemTime::now();
        let renew_at = credentials.expiry().map(|end| {
            let left = end.duration_since(now).unwrap_or_default();
            now + left.saturating_sub(RENEWAL).max(left / 2).max(SHORTEST_USE)
        });
        Self {
            credentials,
            renew_at,
        }
    }

    fn is_due(&self) -> bool {
        self.renew_at.is_some_and(|time| time <= SystemTime::now())
    }

    fn has_expired(&self) -> bool {
        self.credentials
            .expiry()
            .is_some_and(|end| end <= SystemTime::now())
    }
}

impl Renewing {
    async fn new(profile: Option<&str>, region: Region) -> Self {
        let https = aws_smithy_http_client::Builder::new()
            .tls_provider(tls::Provider::Rustls(CryptoMode::Ring))
            .build_https();
        let config = ProviderConfig::without_region()
            .with_http_client(https)
            .with_behavior_version(Some(aws_config::BehaviorVersion::latest()))
            .with_region(Some(region.clone()));
        let provider = match profile {
            Some(name) => SharedCredentialsProvider::new(
                ProfileFileCredentialsProvider::builder()
                    .configure(&config)
                    .profile_name(name)
                    .build(),
            ),
            None => SharedCredentialsProvider::new(
                DefaultCredentialsChain::builder()
                    .configure(config)
                    .region(region)
                    .build()
                    .await,
            ),
        };
        Self {
            provider,
            current: Mutex::default(),
        }
    }

    /// If no new credentials can be had, the old ones serve for as long as they last.
    async fn renew(&self, old: Option<Held>) -> object_store::Result<Held> {
        let cause = match self.provider.provide_credentials().await {
            Ok(credentials) => return Ok(Held::new(credentials)),
            Err(cause) => cause,
        };
        match old {
            Some(old) if !old.has_expired() => {
                // The cause may quote the output of a credential process.
                tracing::warn!("cannot renew the AWS credentials; going on with the present ones");
                Ok(Held::new(old.credentials))
            }
            _ => Err(object_store::Error::Generic {
                store: "S3",
                source: Box::new(NoCredentials::because(&cause)),
            }),
        }
    }
}

#[async_trait]
impl CredentialProvider for Renewing {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let mut current = self.current.lock().await;
        let held = match current.take() {
            Some(held) if !held.is_due() => held,
            old => self.renew(old).await?,
        };
        let credentials = &current.insert(held).credentials;
        Ok(Arc::new(AwsCredential {
            key_id: credentials.access_key_id().to_owned(),
            secret_key: credentials.secret_access_key().to_owned(),
            token: credentials.session_token().map(str::to_owned),
        }))
    }
}
