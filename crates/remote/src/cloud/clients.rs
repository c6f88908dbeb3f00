//! Builds a cloud's client from its settings.

use std::sync::Arc;
use std::time::Duration;

use keepone_store::Attributes;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey, Checksum};
use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};
use object_store::gcp::{GoogleCloudStorageBuilder, GoogleConfigKey};
use object_store::{BackoffConfig, ClientOptions, RetryConfig};

use super::custom::Signer;
use super::settings::{MAX_RETRIES, Settings};
use super::transport::Connector;
use super::{Cause, Client, aws};
use crate::Meter;
use crate::address::{Address, Cloud};

/// Long enough for a server to copy 5 GiB.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(180);
/// A signature lasts 15 minutes, and a retry sends the same one.
const RETRY_TIMEOUT: Duration = Duration::from_secs(600);

/// A client, and what a [`super::custom`] request needs beside it.
pub struct Built {
    pub client: Arc<dyn Client>,
    pub signer: Signer,
    /// Unless it is the cloud's own.
    pub endpoint: Option<String>,
    pub encryption: Option<Attributes>,
    pub sends_checksums: bool,
}

pub async fn build(
    cloud: Cloud,
    address: &Address,
    settings: &Settings,
    meter: Arc<Meter>,
) -> Result<Built, Cause> {
    // Plain HTTP is only ever used for an endpoint that was written so.
    let options = ClientOptions::new()
        .with_timeout(REQUEST_TIMEOUT)
        .with_allow_http(true);
    let retry = retry(settings)?;
    let connector = Connector(meter);
    let bucket = &address.authority;
    match cloud {
        Cloud::S3 => {
            let builder = s3(bucket, settings, options).await?;
            let endpoint = builder.get_config_value(&AmazonS3ConfigKey::S3Endpoint);
            let region = builder
                .get_config_value(&AmazonS3ConfigKey::Region)
                .unwrap_or_default();
            let encryption = s3_encryption(&builder)?;
            let sends_checksums = builder
                .get_config_value(&AmazonS3ConfigKey::Checksum)
                .is_some();
            let client = builder
                .with_retry(retry)
                .with_http_connector(connector)
                .build()?;
            let credentials = client.credentials().clone();
            Ok(Built {
                client: Arc::new(client),
                signer: Signer::S3 {
                    credentials,
                    region,
                },
                endpoint,
                encryption,
                sends_checksums,
            })
        }
        Cloud::Google => {
            let mut builder = GoogleCloudStorageBuilder::new().with_client_options(options);
            for (key, value) in settings.parsed() {
                builder = builder.with_config(key, value);
            }
            let endpoint = builder.get_config_value(&GoogleConfigKey::BaseUrl);
            let builder = builder.with_bucket_name(bucket).with_retry(retry);
            Ok(Built {
                client: Arc::new(builder.with_http_connector(connector).build()?),
                signer: Signer::Google,
                endpoint,
                encryption: None,
                sends_checksums: false,
            })
        }
        Cloud::Azure => {
            let builder = azure(bucket, settings, options);
            let endpoint = builder.get_config_value(&AzureConfigKey::Endpoint);
            let client = builder
                .with_retry(retry)
                .with_http_connector(connector)
                .build()?;
            Ok(Built {
                signer: Signer::Azure(client.credentials().clone()),
                client: Arc::new(client),
                endpoint,
                encryption: None,
                sends_checksums: false,
            })
        }
    }
}

async fn s3(
    bucket: &str,
    settings: &Settings,
    options: ClientOptions,
) -> Result<AmazonS3Builder, Cause> {
    let mut builder = AmazonS3Builder::new().with_client_options(options.clone());
    // Buckets with Object Lock demand a checksum. This one is free, as the signature needs it too.
    let mut sends_checksums = true;
    for (key, value) in settings.parsed() {
        if key == AmazonS3ConfigKey::Checksum {
            sends_checksums = !value.eq_ignore_ascii_case("none");
            if !sends_checksums {
                continue;
            }
        }
        builder = builder.with_config(key, value);
    }
    if sends_checksums
        && builder
            .get_config_value(&AmazonS3ConfigKey::Checksum)
            .is_none()
    {
        builder = builder.with_checksum_algorithm(Checksum::SHA256);
    }
    aws::complete(builder.with_bucket_name(bucket), bucket, settings, &options).await
}

/// The headers for the encryption that the settings ask for. The client adds those of SSE-C itself.
fn s3_encryption(builder: &AmazonS3Builder) -> Result<Option<Attributes>, Cause> {
    let setting = |name: &str| name.parse().map(|key| builder.get_config_value(&key));
    let Some(kind) = setting("aws_server_side_encryption")? else {
        return Ok(None);
    };
    let mut headers = Attributes::new();
    if kind != "sse-c" {
        let given = [
            ("", Some(kind)),
            ("-aws-kms-key-id", setting("aws_sse_kms_key_id")?),
            (
                "-bucket-key-enabled",
                setting("aws_sse_bucket_key_enabled")?,
            ),
        ];
        for (ending, value) in given {
            headers.extend(
                value.map(|value| (format!("x-amz-server-side-encryption{ending}"), value)),
            );
        }
    }
    Ok(Some(headers))
}

pub fn retry(settings: &Settings) -> Result<RetryConfig, Cause> {
    let usual = RetryConfig::default();
    let given = settings.option(&MAX_RETRIES).map(str::parse).transpose();
    let max_retries = given
        .map_err(|_| "max_retries must be a whole number")?
        .unwrap_or(usual.max_retries);
    // Waits are drawn at random, and with the usual base they hardly grow.
    Ok(RetryConfig {
        max_retries,
        retry_timeout: RETRY_TIMEOUT,
        backoff: BackoffConfig {
            base: 3.0,
            ..usual.backoff
        },
    })
}

fn azure(authority: &str, settings: &Settings, options: ClientOptions) -> MicrosoftAzureBuilder {
    let mut builder = MicrosoftAzureBuilder::new().with_client_options(options);
    let (container, host) = authority.split_once('@').unwrap_or((authority, ""));
    // The client speaks the Blob interface, which every Data Lake account has under a name of its own.
    if !host.is_empty() {
        builder = builder.with_endpoint(format!("https://{}", host.replacen(".dfs.", ".blob.", 1)));
    }
    if let Ok(endpoint) = std::env::var("IDENTITY_ENDPOINT") {
        builder = builder.with_msi_endpoint(endpoint);
    }
    builder = settings.parsed().fold(builder, |builder, (key, value)| {
        builder.with_config(key, value)
    });
    if let Some((account, _)) = host.split_once('.') {
        builder = builder.with_account(account);
    }
    builder.with_container_name(container)
}
