//! Recognises the commands that start well-known development servers.

use crate::shell::{self, scan};
use crate::words::is_listed;

/// These start a server with no subcommand.
const PROGRAMS: &str = "runserver phx.server uvicorn gunicorn puma rackup webpack-dev-server http.server";
/// Each is some programs, and their subcommands that start a server.
const SUBCOMMANDS: [(&str, &str); 6] = [
    ("rails", "server s"),
    ("next nuxt nuxi astro vite remix storybook fastapi", "dev serve preview"),
    ("next react-scripts docusaurus", "start"),
    ("artisan ng jekyll mkdocs hugo webpack vue-cli-service", "serve server"),
    ("flask streamlit fastapi", "run"),
    ("vitepress gatsby", "dev develop"),
];

/// Whether a line of `code` starts a server.
pub fn starts_server(code: &str) -> bool {
    code.lines().any(|line| {
        let fragments = scan::fragments(line, "\"'`(),;&|@");
        let words: Vec<&str> = fragments.map(|word| word.rsplit('/').next().unwrap_or(word)).collect();
        // Such a line only names a server: to install it, to stop it, or as what to type next.
        if words
            .iter()
            .any(|word| is_listed(word, "install add uninstall echo puts pkill killall pgrep grep which"))
        {
            return false;
        }
        let has_subcommand = |pair: &[&str]| {
            let mut known = SUBCOMMANDS.iter();
            known.any(|(programs, subcommands)| is_listed(pair[0], programs) && is_listed(pair[1], subcommands))
        };
        let is_bare_vite = words.first() == Some(&"vite") && words.get(1).is_none_or(|next| next.starts_with("--"));
        is_bare_vite || words.windows(2).any(has_subcommand) || words.iter().any(|word| is_listed(word, PROGRAMS))
    })
}

/// Whether `code` is a single command that starts a server. A script that does more may test the server and end.
pub fn is_server_command(code: &str) -> bool {
    let code = shell::strip_recipe_prefix(code.trim());
    let script = shell::parse(code);
    let [command] = &script.commands[..] else {
        return false;
    };
    // A quoted command is another program's to run, as for `start-server-and-test`.
    let has_quoted_command = command.words.iter().any(|word| word.contains(' '));
    let only_checks = command
        .words
        .iter()
        .any(|word| word.contains("check") || is_listed(word, "--smoke-test --ci --help"));
    !has_quoted_command && !only_checks && !code.ends_with('&') && starts_server(code)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_lone_server_is_a_server_command() {
        for code in [
            "vite",
            "vite --port 4000",
            "next dev --turbo",
            "python manage.py runserver",
            "@uvicorn app:app",
        ] {
            assert!(is_server_command(code), "{code}");
        }
        for code in [
            "vite build",
            "vitest",
            "pip install uvicorn",
            "gunicorn --check-config app:app",
            "next dev & cypress run",
            "start-server-and-test 'next dev' 3000 test",
        ] {
            assert!(!is_server_command(code), "{code}");
        }
    }
}
