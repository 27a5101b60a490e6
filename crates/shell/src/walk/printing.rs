//! What `echo` and `printf` print.

use crate::parse::unescape;
use crate::value::ANYTHING;

pub fn echo(arguments: &[String]) -> String {
    let is_option = |word: &&String| {
        word.len() > 1
            && word
                .strip_prefix('-')
                .is_some_and(|rest| rest.chars().all(|c| "neE".contains(c)))
    };
    let options: String = arguments
        .iter()
        .take_while(is_option)
        .map(String::as_str)
        .collect();
    let words: Vec<_> = arguments
        .iter()
        .skip_while(is_option)
        .map(String::as_str)
        .collect();
    let text = if options.contains('e') {
        unescape(&words.join(" ").replace("\\0", "\\"))
    } else {
        words.join(" ")
    };
    if options.contains('n') {
        text
    } else {
        text + "\n"
    }
}

pub fn printf(arguments: &[String]) -> String {
    let mut arguments = arguments.iter().skip_while(|word| *word == "--").peekable();
    let format = unescape(arguments.next().map_or("", String::as_str));
    let mut printed = String::new();
    loop {
        let mut chars = format.chars();
        let mut consumed = false;
        while let Some(c) = chars.next() {
            match (c, (c == '%').then(|| chars.next()).flatten()) {
                ('%', Some('%')) => printed.push('%'),
                ('%', Some(conversion @ ('s' | 'd' | 'b'))) => {
                    let argument = arguments.next().map_or("", String::as_str);
                    printed.push_str(&if conversion == 'b' {
                        unescape(argument)
                    } else {
                        argument.to_owned()
                    });
                    consumed = true;
                }
                ('%', _) => return ANYTHING.to_string(),
                _ => printed.push(c),
            }
        }
        if printed.len() > crate::input::MAX_COMMAND_BYTES {
            return ANYTHING.to_string();
        }
        if !consumed || arguments.peek().is_none() {
            return printed;
        }
    }
}
