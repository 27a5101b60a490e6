//! Keeps what is plainly a credential out of text that gets committed or published.

const PREFIXES: [&str; 16] = [
    "ghp_",
    "gho_",
    "ghs_",
    "ghu_",
    "github_pat_",
    "glpat-",
    "sk-",
    "sk_live_",
    "rk_live_",
    "xoxb-",
    "xoxp-",
    "AKIA",
    "AIza",
    "ATATT",
    "npm_",
    "eyJ",
];

pub fn masked(text: &str) -> String {
    let is_part = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    let mask = |piece: &str| {
        let word = piece.trim_end_matches(|c| !is_part(c)).trim_end_matches('.');
        let is_secret = word.len() >= 20
            && PREFIXES.iter().any(|prefix| word.starts_with(prefix))
            && word.contains(|c: char| c.is_ascii_digit() || c.is_ascii_uppercase());
        if is_secret { piece.replacen(word, "(secret)", 1) } else { piece.to_owned() }
    };
    let mut in_key = false;
    let outside_keys = text.split_inclusive('\n').filter(|line| {
        let is_edge = line.contains("PRIVATE KEY-----");
        let is_inside = in_key && !is_edge;
        in_key = if is_edge { !line.contains("-----END") } else { in_key };
        !is_inside
    });
    outside_keys.flat_map(|line| line.split_inclusive(|c| !is_part(c))).map(mask).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn tokens_and_keys_go_and_prose_stays() {
        let token = format!("ghp_{}", "a1".repeat(18));
        assert_eq!(
            super::masked(&format!("Use TOKEN={token}. See sk-learn-is-a-long-name-here.")),
            "Use TOKEN=(secret). See sk-learn-is-a-long-name-here."
        );
        assert!(
            !super::masked("-----BEGIN RSA PRIVATE KEY-----\nMIIE\n-----END RSA PRIVATE KEY-----\nafter")
                .contains("MIIE")
        );
    }
}
