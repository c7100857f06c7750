#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdlib>

#include "ctl/script/psql_messages.h"
#include "ctl/script/scan.h"
#include "ctl/script/script.h"
#include "ctl/util/error.h"
#include "ctl/util/file.h"

namespace idgen::ctl {
namespace {

using namespace std::string_literals;

class ScriptFile : public testing::Test {
protected:
    void SetUp() override { unsetenv("PGCLIENTENCODING"); }

    const std::string& save(const std::string& bytes) {
        EXPECT_EQ(ftruncate(file_.descriptor(), 0), 0);
        lseek(file_.descriptor(), 0, SEEK_SET);
        EXPECT_TRUE(file_.write(bytes));
        return file_.path;
    }

    // Shards store a checksum of this, so it must never change for a file that was once accepted.
    std::string hex(const std::string& bytes) { return Script(save(bytes)).hex(); }

    // What follows the file's name in the refusal, or "" if the file is accepted.
    std::string refusal(const std::string& bytes) {
        try {
            hex(bytes);
            return "";
        } catch (const Error& error) {
            EXPECT_EQ(error.code, Exit::refused);
            return std::string(error.what()).substr(file_.path.size() + 3);
        }
    }

private:
    TemporaryFile file_;
};

// "x", a new line, e with an acute accent, and an elephant from beyond the basic plane.
TEST_F(ScriptFile, IsTheSameTextHoweverItWasSaved) {
    const std::string expected = "780ac3a9f09f9098";
    EXPECT_EQ(hex("x\n\xC3\xA9\xF0\x9F\x90\x98"), expected);
    EXPECT_EQ(hex("x\r\xC3\xA9\xF0\x9F\x90\x98"), expected);
    EXPECT_EQ(hex("\xEF\xBB\xBFx\r\n\xC3\xA9\xF0\x9F\x90\x98"), expected);
    EXPECT_EQ(hex("\xFF\xFEx\0\r\0\n\0\xE9\0\x3D\xD8\x18\xDC"s), expected);
    EXPECT_EQ(hex("\xFE\xFF\0x\0\n\0\xE9\xD8\x3D\xDC\x18"s), expected);
}

TEST_F(ScriptFile, KeepsWhatIsPartOfTheText) {
    EXPECT_EQ(hex("x\ry\n"), "780d790a");
    EXPECT_EQ(hex(" x \n\n"), "2078200a0a");
    EXPECT_EQ(hex("\xFF\xFE\xFF\xFEx\0"s), "efbbbf78");  // a second byte order mark
    EXPECT_EQ(hex("\xFF\xFE\xAC\x20\xAC\x20\xAC\x20\xAC\x20"), "e282ace282ace282ace282ac");
}

TEST_F(ScriptFile, IsRefusedIfItIsNotText) {
    EXPECT_EQ(refusal("\xFF\xFEx\0y"s), "is not valid UTF-16");
    EXPECT_EQ(refusal("\xFF\xFEx\0\x3D\xD8"s), "is not valid UTF-16");
    EXPECT_EQ(refusal("\xFF\xFE\x18\xDCx\0"s), "is not valid UTF-16");
    EXPECT_EQ(refusal("x\0y\0"s), "is not text: it holds a zero byte");
    EXPECT_EQ(refusal("\xFF\xFE"), "is empty");
    EXPECT_EQ(refusal("\xEF\xBB\xBF \r\n"), "is empty");
}

TEST_F(ScriptFile, HasTheDeclaredEncodingUnlessItHasAMark) {
    setenv("PGCLIENTENCODING", "LATIN1", 1);
    EXPECT_EQ(Script(save("\xE9")).encoding(), "LATIN1");
    EXPECT_EQ(hex("\xE9"), "e9");
    EXPECT_EQ(Script(save("\xEF\xBB\xBFx")).encoding(), "UTF8");
    EXPECT_EQ(Script(save("\xFF\xFEx\0"s)).encoding(), "UTF8");
}

TEST_F(ScriptFile, IsCopiedUnlessItIncludesItsNeighbours) {
    const std::string path = save("SELECT 1");
    std::string copy;
    {
        const Script script(path);
        copy = script.path_for_psql();
        EXPECT_NE(copy, path);
        EXPECT_EQ(script.with_own_path("psql:" + copy + ":1"), "psql:" + path + ":1");
    }
    EXPECT_NE(access(copy.c_str(), F_OK), 0);
    EXPECT_EQ(Script(save("\\ir\tpart.sql")).path_for_psql(), path);
}

TEST(Script, IsRefusedPastItsLimitWithoutBeingReadWhole) {
    try {
        const Script script("/dev/zero");
        ADD_FAILURE();
    } catch (const Error& error) {
        EXPECT_STREQ(error.what(), R"("/dev/zero" is larger than 16 MB)");
    }
}

TEST(Scanner, NestsCommentsAndKnowsDollarSignsInNames) {
    EXPECT_NO_THROW(scan_script("f", "/* /* */\n\\c x\n*/"));
    EXPECT_NO_THROW(scan_script("f", "/*/ \\c x\n*/"));
    EXPECT_THROW(scan_script("f", "/* /* */ it's */\n\\c x\n"), Error);
    EXPECT_THROW(scan_script("f", "SELECT a$b$;\n\\c x\n"), Error);
}

TEST(Scanner, NotesPsqlCommandsButNotTheirLookalikes) {
    EXPECT_EQ(scan_script("f", "SELECT 1 \\gx\n").format_command, "\\gx");
    EXPECT_TRUE(scan_script("f", "\\ir absent.sql\n").includes_relative);
    const Scan quoted = scan_script("f", "SELECT '\n\\x on\n\\ir absent.sql\n';\n\\timing\n");
    EXPECT_EQ(quoted.format_command, "");
    EXPECT_FALSE(quoted.includes_relative);
}

TEST(PsqlMessages, GiveTheLastSqlstateInAnyLanguage) {
    const PsqlMessages messages = read_psql_messages(
        "psql:a.sql:1: WARNUNG:  01000: Vorsicht\n"
        "ORT:  exec_stmt_raise, pl_exec.c:3891\n"
        "psql:a.sql:2: FEHLER:  55P03: storniere Anfrage\n"
        "ORT:  ProcessInterrupts, postgres.c:3312\n");
    EXPECT_EQ(messages.sqlstate, "55P03");
    EXPECT_EQ(messages.text,
              "psql:a.sql:1: WARNUNG:  Vorsicht\npsql:a.sql:2: FEHLER:  storniere Anfrage");
}

TEST(PsqlMessages, AreNotMisledByTheUsersWords) {
    const std::string rest =
        "due to lock timeout\nDETAIL:  Key (a, b)=(1, x.y:2) exists.\nHINT:  Try at 10:30";
    const PsqlMessages messages = read_psql_messages("ERROR:  P0001: " + rest);
    EXPECT_EQ(messages.sqlstate, "P0001");
    EXPECT_EQ(messages.text, "ERROR:  " + rest);
}

TEST(PsqlMessages, HaveNoSqlstateIfPsqlItselfFailed) {
    const PsqlMessages messages = read_psql_messages("psql:a.sql:1: error: invalid command \\x\n");
    EXPECT_EQ(messages.sqlstate, "");
    EXPECT_EQ(messages.text, "psql:a.sql:1: error: invalid command \\x");
}

}  // namespace
}  // namespace idgen::ctl
