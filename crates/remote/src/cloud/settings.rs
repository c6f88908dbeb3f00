//! One cloud's settings, from the environment and the storage options.

use std::str::FromStr;

use object_store::aws::AmazonS3ConfigKey;
use object_store::azure::AzureConfigKey;
use object_store::gcp::GoogleConfigKey;

use crate::address::Cloud;
use crate::options::Options;

pub const PROFILE: [&str; 2] = ["aws_profile", "profile"];
pub const GLUE_ENDPOINT: &str = "aws_endpoint_url_glue";
pub const MAX_RETRIES: [&str; 1] = ["max_retries"];

/// A setting with one of these in its name says who the user is.
const IDENTITY: [&str; 9] = [
    "access_key",
    "account_key",
    "master_key",
    "token",
    "sas_",
    "secret",
    "service_account",
    "credentials",
    "profile",
];

pub fn knows_option(name: &str) -> bool {
    [Cloud::S3, Cloud::Google, Cloud::Azure]
        .into_iter()
        .any(|cloud| is_known(cloud, name))
}

fn is_known(cloud: Cloud, name: &str) -> bool {
    MAX_RETRIES.contains(&name)
        || match cloud {
            Cloud::S3 => {
                PROFILE.contains(&name)
                    || name == GLUE_ENDPOINT
                    || name.parse::<AmazonS3ConfigKey>().is_ok()
            }
            Cloud::Google => name.parse::<GoogleConfigKey>().is_ok(),
            Cloud::Azure => name.parse::<AzureConfigKey>().is_ok(),
        }
}

fn is_identity(name: &str) -> bool {
    IDENTITY.iter().any(|word| name.contains(word))
}

/// Names are in lower case.
pub struct Settings {
    environment: Vec<(String, String)>,
    options: Vec<(String, String)>,
}

impl Settings {
    pub fn gather(cloud: Cloud, options: &Options) -> Self {
        let options: Vec<_> = options
            .for_clouds()
            .filter(|(name, _)| is_known(cloud, name))
            .map(|(name, value)| (name, value.to_owned()))
            .collect();
        let prefix = match cloud {
            Cloud::S3 => "AWS_",
            Cloud::Google => "GOOGLE_",
            Cloud::Azure => "AZURE_",
        };
        // Credentials come from one place: a key from an option does not go with a token from the environment.
        let has_identity = options.iter().any(|(name, _)| is_identity(name));
        let environment = std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .filter(|(name, value)| name.starts_with(prefix) && !value.is_empty())
            .map(|(name, value)| (name.to_ascii_lowercase(), value))
            .filter(|(name, _)| !(has_identity && is_identity(name)));
        Self {
            environment: environment.collect(),
            options,
        }
    }

    /// Those that a client knows. Later ones override earlier ones.
    pub fn parsed<Key: FromStr>(&self) -> impl Iterator<Item = (Key, &str)> {
        parse(self.environment.iter().chain(&self.options))
    }

    pub fn parsed_options<Key: FromStr>(&self) -> impl Iterator<Item = (Key, &str)> {
        parse(self.options.iter())
    }

    pub fn option(&self, names: &[&str]) -> Option<&str> {
        self.options
            .iter()
            .find(|(name, _)| names.contains(&name.as_str()))
            .map(|(_, value)| value.as_str())
    }

    /// An option, or else the variable of that name.
    pub fn get(&self, name: &str) -> Option<&str> {
        let mut settings = self.options.iter().chain(&self.environment);
        let (_, value) = settings.find(|(other, _)| other == name)?;
        Some(value)
    }

    /// Values that no message may show.
    pub fn secrets(&self) -> Vec<String> {
        let is_file = |name: &str| name.ends_with("_file") || name.ends_with("service_account");
        let is_secret = |name: &str| {
            !is_file(name)
                && ["key", "secret", "token", "proxy_url"]
                    .iter()
                    .any(|word| name.contains(word))
        };
        let settings = self.environment.iter().chain(&self.options);
        // A key's JSON may be given by mistake where its file's name belongs.
        settings
            .filter(|(name, value)| is_secret(name) || value.contains('{'))
            .map(|(_, value)| value.clone())
            .collect()
    }
}

fn parse<'a, Key: FromStr>(
    settings: impl Iterator<Item = &'a (String, String)>,
) -> impl Iterator<Item = (Key, &'a str)> {
    settings.filter_map(|(name, value)| Some((name.parse().ok()?, value.as_str())))
}
