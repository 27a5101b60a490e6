//! A test fails and then passes under the runners of Ruby, PHP, Java, Django and nextest.

use crate::support::{Repo, has};

type File<'a> = (&'a str, &'a str);

/// `code` holds `20`, which the test expects. `suite` replaces the command that `init` found, where
/// a registry is needed for that.
fn goes_red_then_green(files: &[File], suite: Option<&str>, test: File, code: File, result: &str) {
    let wrong = code.1.replace("20", "10");
    let ignored = (
        ".gitignore",
        "target\n__pycache__\n.phpunit*\n.venv\n.pdm-python\n.pytest_cache\nCargo.lock\n",
    );
    let repo = Repo::with(&[files, &[(code.0, wrong.as_str()), ignored]].concat());
    repo.ok("checkrein init");
    if let Some(suite) = suite {
        repo.write(
            ".ai/policy.toml",
            &format!("version = 1\n[commands]\n{suite}\n"),
        );
    }
    repo.ok("git add -A; git commit -qnm init; checkrein start T-1 --light --title Tax");
    repo.write(
        "specs/T-1/plan.md",
        &format!(
            "## Goal\nTax.\n## Prior art\nNone\n## Files\n- {}\n## Steps\n1. Edit.\n",
            code.0
        ),
    );
    repo.advance_to("tests");
    let verify = || {
        repo.agent_runs_hidden(&format!(
            "{}checkrein verify",
            crate::real_evidence::environment()
        ))
        .0
    };
    repo.agent_writes(test.0, test.1);
    verify().is(0, &[]);
    repo.agent_writes(code.0, code.1);
    has(&verify().is(0, &["Verified."]).text(), &[result]);
}

const RUBY: File = ("lib/tax.rb", "def tax = 20\n");

#[test]
#[ignore = "needs the pinned tools"]
fn rspec() {
    let test = (
        "spec/tax_spec.rb",
        "require 'tax'\ndescribe('tax') { it('is a fifth') { expect(tax).to eq 20 } }\n",
    );
    goes_red_then_green(&[], Some("test = 'rspec'"), test, RUBY, "1 passed");
}

#[test]
#[ignore = "needs the pinned tools"]
fn minitest() {
    let rakefile = (
        "Rakefile",
        "require 'rake/testtask'\nRake::TestTask.new { |t| t.pattern = 'test/*_test.rb' }\n",
    );
    let test = (
        "test/tax_test.rb",
        "require 'minitest/autorun'\nrequire 'tax'\nclass TaxTest < Minitest::Test\n  def test_rate = assert_equal(20, tax)\nend\n",
    );
    goes_red_then_green(
        &[rakefile],
        Some("test = 'rake test'"),
        test,
        RUBY,
        "1 passed",
    );
}

#[test]
#[ignore = "needs the pinned tools"]
fn phpunit() {
    let test = "<?php require 'src/tax.php';\nclass TaxTest extends PHPUnit\\Framework\\TestCase { function testRate() { $this->assertSame(20, tax()); } }\n";
    goes_red_then_green(
        &[],
        Some("test = 'phpunit tests'"),
        ("tests/TaxTest.php", test),
        ("src/tax.php", "<?php function tax() { return 20; }\n"),
        "1 passed",
    );
}

#[test]
#[ignore = "needs the pinned tools"]
fn maven() {
    let plugin = |name: &str, version: &str| {
        format!(
            "<plugin><artifactId>maven-{name}-plugin</artifactId><version>{version}</version></plugin>"
        )
    };
    let pom = format!(
        "<project><modelVersion>4.0.0</modelVersion><groupId>a</groupId><artifactId>a</artifactId><version>1</version>\
         <properties><maven.compiler.release>11</maven.compiler.release></properties>\
         <dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency></dependencies>\
         <build><plugins>{}{}{}</plugins></build></project>",
        plugin("resources", "3.3.0"),
        plugin("compiler", "3.10.1"),
        plugin("surefire", "2.22.3")
    );
    let files = [
        ("pom.xml", pom.as_str()),
        (
            ".mvn/maven.config",
            "--offline -Dmaven.repo.local=/usr/share/maven-repo",
        ),
    ];
    let test = "package shop;\npublic class TaxTest { @org.junit.Test public void rate() { org.junit.Assert.assertEquals(20, Tax.RATE); } }\n";
    let code = (
        "src/main/java/shop/Tax.java",
        "package shop;\nclass Tax { static int RATE = 20; }\n",
    );
    goes_red_then_green(
        &files,
        None,
        ("src/test/java/shop/TaxTest.java", test),
        code,
        "1 passed",
    );
}

#[test]
#[ignore = "needs the pinned tools"]
fn nextest() {
    let files = [
        ("Cargo.toml", "[package]\nname = 'shop'\nedition = '2021'\n"),
        (".config/nextest.toml", ""),
    ];
    let test = (
        "tests/tax.rs",
        "#[test]\nfn rate() { assert_eq!(shop::RATE, 20); }\n",
    );
    goes_red_then_green(
        &files,
        None,
        test,
        ("src/lib.rs", "pub static RATE: u8 = 20;\n"),
        "1 passed",
    );
}

#[test]
#[ignore = "needs the pinned tools"]
fn django() {
    let manage = "from django.conf import settings\nfrom django.core.management import execute_from_command_line\nsettings.configure()\nexecute_from_command_line()\n";
    let test = "from django.test import SimpleTestCase\nfrom shop import RATE\nclass Tax(SimpleTestCase):\n    def test_rate(self): self.assertEqual(RATE, 20)\n";
    goes_red_then_green(
        &[("manage.py", manage)],
        None,
        ("shop/tests.py", test),
        ("shop/__init__.py", "RATE = 20  # percent\n"),
        "exit code only",
    );
}
