//! The commands of jj that name files.

use crate::programs::Call;
use crate::programs::spec::Arguments;

pub fn jj(call: &mut Call, arguments: &Arguments) {
    match (arguments.operand(0), arguments.operand(1)) {
        (Some("file"), Some("show" | "annotate")) => {
            for path in arguments.operands_from(2) {
                call.read(path);
            }
        }
        (Some("diff"), _) if !arguments.has("-s --summary --stat --name-only") => {
            for path in arguments.operands_from(1) {
                call.read(path);
            }
        }
        (Some("file"), Some("chmod")) => {
            for path in arguments.operands_from(3) {
                call.write_within(path);
            }
        }
        (Some("restore"), _) => {
            for path in arguments.operands_from(1) {
                call.write_within(path);
            }
        }
        (Some("util"), Some("exec")) => call.start(arguments.operands_from(2)),
        _ => {}
    }
}
