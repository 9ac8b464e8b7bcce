//! The redacted variables and files that commands get.

use super::{BODY, masker_for_file};
use crate::secrets::collect::in_variable;
use crate::secrets::stand_in::{dotenv, variable};
use crate::secrets::{MASK, Masker, Origin, PLACEHOLDER, secret_values_in_file, without_credentials};

#[test]
fn a_stand_in_keeps_the_settings() {
    let real = format!(
        "# was: old-password\nexport PORT=3000\nNAME=\"My Shop\"\nAUTH_ENABLED=true\nDB_PASSWORD='a b' # note\n\
         DATABASE_URL=postgres://app:pw@db:5432/shop_dev?sslmode=require\nKEY=\"two\nlines-long\"\nMAILER={BODY}\nEMPTY=\n"
    );
    let expected = "export PORT=3000\nNAME=\"My Shop\"\nAUTH_ENABLED=true\nDB_PASSWORD='?'\n\
         DATABASE_URL=postgres://app:?@db:5432/shop_dev?sslmode=require\nKEY=\"?\"\nMAILER=?\nEMPTY=\n";
    assert_eq!(
        dotenv(&real, false, &Masker::default()).replace(PLACEHOLDER, "?"),
        expected
    );
    let plain = [
        ("PATH", "/nix/store/9f86d081884c7d659a2feaa0c55ad015-git/bin:/usr/bin"),
        ("GITHUB_SHA", "3f786850e387550fdab836ed7e6dc881de23001b"),
        ("SSH_AUTH_SOCK", "/tmp/ssh-Xq7Zk2Vn9Lw4/agent.1"),
        ("TOKEN_URL", "https://example.com/oauth/token"),
        ("GIT_AUTHOR_EMAIL", "ann@example.com"),
        ("GIT_CONFIG_KEY_0", "http.extraheader"),
    ];
    for (name, value) in plain {
        assert_eq!(variable(name, value, &Masker::default()), None);
        assert_eq!(in_variable(name, value), []);
    }
}

#[test]
fn settings_keep_their_syntax_without_credentials() {
    let files = [
        (
            "maven { credentials { password 'plain-word' } }\n",
            "maven { credentials { password '?' } }\n",
        ),
        (
            "<server>\n<password>plain-word</password>\n</server>\n",
            "<server>\n<password>?</password>\n</server>\n",
        ),
        (
            "---\nBUNDLE_GEMS__EXAMPLE__COM: \"me:plain\"\nBUNDLE_WITHOUT: \"a:b\"\n",
            "---\nBUNDLE_WITHOUT: \"a:b\"\n",
        ),
        (
            "\"//r.example.com/:_authToken\" \"plain-word-1\"\n",
            "\"//r.example.com/:_authToken\" \"?\"\n",
        ),
        (
            "[user]\n\tsigningkey = 3F786850E387550F\n",
            "[user]\n\tsigningkey = 3F786850E387550F\n",
        ),
    ];
    for (real, shown) in files {
        assert_eq!(without_credentials(real).replace(PLACEHOLDER, "?"), shown);
    }
}

#[test]
fn a_secret_file_shows_only_what_is_plainly_a_setting() {
    let withheld = [
        "CHAT_API_HASH=5be0c7d19a3f4e68b2d7c01f9e84a6b3",
        "WEATHER_APP_ID=5be0c7d19a3f4e68b2d7c01f9e84a6b3",
        "ROLE_SECRET_ID=0b9d6c52-7e1a-4c55-9a3f-2f6d8e41b7aa",
        "PROXY_HEADER=Bearer plain-word",
        "MAIL_PASSWORD=$ummerHouse",
        "MAIL_PASSWORD=%ummerHouse%",
        "FTPPASS=Autumn-Lake-17",
        "PASSWORD_PROD=48151623",
        "ROUTER=blue-otter-paints-fences",
        "LOGIN=ann:Otter7!",
        "OFFICE=otter77",
    ];
    for line in withheld {
        let (name, value) = line.split_once('=').unwrap();
        assert_eq!(
            dotenv(line, false, &Masker::default()),
            format!("{name}={PLACEHOLDER}\n")
        );
        if !value.starts_with('%') {
            assert_eq!(
                masker_for_file(".env", line, Origin::SecretFile).mask(value),
                MASK,
                "{line}"
            );
        }
    }
    let ping = dotenv(
        "PING=https://example.com/0b9d6c52-7e1a-4c55-9a3f-2f6d8e41b7aa",
        false,
        &Masker::default(),
    );
    assert_eq!(ping, format!("PING=https://example.com/{PLACEHOLDER}\n"));
    assert!(variable("SSHPASS", "plain-word", &Masker::default()).is_some());

    let settings = "TOKEN_LIFETIME=172800000\nSESSION_COOKIE_AGE=1209600\nAUTH_PROFILE_MODULE=people.Profile\n\
        EXPOSED_HEADERS=X-Total-Count,Link\nSORT_KEY=created_at\nCACHE_KEY=macos-ruby-33\nTLS_KEY=tls/site.key\n\
        CLOUD_CREDENTIALS=robot.json\nPROXY_AUTH=disabled\nRESET_TOKEN_EXPIRES_IN=2 hours\nREGION=eu-west-2\n\
        DB=shop.c9akciq32xyz.rds.example.com\nBROKER=queue:5672\nTZ=Europe/Oslo\nUPLOADS=25mb\nMAILER=smtp\n\
        ADMIN=ann@example.com\nSENDER=${APP_NAME}\nDB_PASSWORD=$ROOT_PASSWORD\nCHAT_MODEL=gpt-4o-mini\n\
        TENANT_ID=0b9d6c52-7e1a-4c55-9a3f-2f6d8e41b7aa\nPASSWORD_HASHER_ROUNDS=12\nLANG=en_GB.UTF-8\n";
    assert_eq!(dotenv(settings, false, &Masker::default()), settings);
    assert_eq!(secret_values_in_file(".env".as_ref(), settings, Origin::SecretFile), []);
    for (name, value) in settings.lines().filter_map(|line| line.split_once('=')) {
        assert_eq!(variable(name, value, &Masker::default()), None, "{name}");
    }
}
