#include "plpgsql/parser.hpp"

#include <gmock/gmock.h>

#include <random>

#include "dialect/duckdb_errors.hpp"
#include "plpgsql/conditions.hpp"

namespace weir::plpgsql {
namespace {

using testing::ElementsAre;
using testing::EndsWith;

const Owner procedure{"p"};
const Owner trigger{"t", Owner::Gives::trigger};

Block block_of(const std::string& text, const Owner& owner = procedure) {
  return std::get<Block>(parse_plpgsql(text, owner).statements.at(0).node);
}

template <typename Node>
Node only(const std::string& statement, const Owner& owner = procedure) {
  return std::get<Node>(block_of("BEGIN " + statement + "; END", owner).body.at(0).node);
}

/// The SQLSTATE and the message.
std::string refusal(const std::string& text, const Owner& owner = procedure) {
  const auto body = sql::catching([&] { return parse_plpgsql(text, owner); });
  return body ? "" : std::string(sql::sqlstate(body.error())) + " " + body.error().message;
}

std::string repeated(std::string_view text, size_t count) {
  std::string result;
  while (count-- > 0) result += text;
  return result;
}

TEST(Parser, FindsTheDotsOfARangeHoweverTheyAreSpaced) {
  for (const std::string first : {"1", "a", "f(1.5)", "a.b", "n-1", "$1"}) {
    for (const std::string last : {"10", "b", "2.5", "(3)", "-1"}) {
      for (const std::string dots : {"..", " ..", ".. ", " .. "}) {
        const auto loop =
            only<CountLoop>(fmt::format("FOR i IN {}{}{} LOOP END LOOP", first, dots, last));
        EXPECT_EQ(loop.first.text, first);
        EXPECT_EQ(loop.last.text, last);
      }
    }
  }
}

TEST(Parser, CutsIntoOutWhereverItIs) {
  const auto run = only<plpgsql::Run>("SELECT a, b\nINTO STRICT x,\n r.\"Y\" FROM t");
  EXPECT_EQ(run.command.sql.text, "SELECT a, b\n              \n       FROM t");
  EXPECT_THAT(run.targets, ElementsAre(Name{"x"}, Name{"r", "Y"}));
  EXPECT_TRUE(run.is_strict);
  EXPECT_EQ(
      only<plpgsql::Run>("INSERT INTO t VALUES ('into') RETURNING id INTO n").command.sql.text,
      "INSERT INTO t VALUES ('into') RETURNING id");
  EXPECT_EQ(only<plpgsql::Run>("SELECT INTO n 1").command.sql.text, "SELECT        1");
}

TEST(Parser, EndsAnExpressionOnlyAtAKeywordOfItsOwn) {
  const auto choice =
      only<Choice>("IF CASE WHEN a THEN r.end END = 'then;' /* then */ THEN END IF");
  EXPECT_EQ(choice.arms.at(0).test.text, "CASE WHEN a THEN r.end END = 'then;'");
  const auto loop = only<RowLoop>("FOR r IN SELECT 1 AS loop, t.loop FROM t LOOP END LOOP");
  EXPECT_EQ(std::get<Command>(loop.source).sql.text, "SELECT 1 AS loop, t.loop FROM t");
}

TEST(Parser, TakesAnUnreservedKeywordForAVariable) {
  for (const std::string name :
       {"open", "close", "get", "raise", "exit", "move", "values", "update"}) {
    EXPECT_EQ(only<Assignment>(name + " := 1").target, Name{name});
  }
}

TEST(Parser, ReadsDeclarations) {
  const Block block = block_of(R"(DECLARE a CONSTANT numeric(10, 2) NOT NULL DEFAULT 1;
      b s.t.c%TYPE[]; DECLARE "C" t%ROWTYPE; d ALIAS FOR $2;
      e timestamp with time zone=now(); BEGIN END)");
  const std::vector<Declaration>& all = block.declarations;
  ASSERT_EQ(all.size(), 5);
  EXPECT_TRUE(all[0].is_constant && all[0].is_not_null);
  EXPECT_EQ(all[0].type.text, "numeric(10, 2)");
  EXPECT_EQ(all[1].type.name, (Name{"s", "t", "c"}));
  EXPECT_TRUE(all[1].type.is_array);
  EXPECT_EQ(all[2].name, "C");
  EXPECT_EQ(all[2].type.kind, TypeName::Kind::row_type_of);
  EXPECT_EQ(all[3].original, Name{"$2"});
  EXPECT_EQ(all[4].type.text, "timestamp with time zone");
  EXPECT_EQ(all[4].value->line, 3);
}

TEST(Parser, SplitsAFormat) {
  EXPECT_THAT(only<Raise>(R"(RAISE NOTICE E'%%\t%\u00e9\x41\101''\'%', f(1, 2), b)").pieces,
              ElementsAre("%\t", "éAA''", ""));
}

TEST(Parser, CountsTriggerArgumentsFromOne) {
  const auto respelt = [](const std::string& text) {
    return only<Assignment>("x := " + text, trigger).value.text;
  };
  EXPECT_EQ(respelt("TG_ARGV[a[0]::int] || b[0]"), "TG_ARGV[a[0]::int + 1] || b[0]");
  EXPECT_EQ(respelt("tg_argv[1:2] || tg_argv[:2] || tg_argv[1:]"),
            "tg_argv[1 + 1:2 + 1] || tg_argv[:2 + 1] || tg_argv[1 + 1:]");
  EXPECT_EQ(respelt("array_upper(TG_ARGV, 1) * 2"), "(array_upper(TG_ARGV, 1) - 1) * 2");
}

TEST(Parser, NamesTheLineOfAFault) {
  EXPECT_EQ(refusal("BEGIN\n NULL;\n IF a THEN\n END LOOP;\nEND"),
            R"(42601 syntax error at or near "LOOP", at line 4 of p)");
  EXPECT_THAT(refusal("BEGIN\n x := 'a\nb';\n COMMIT; END"), EndsWith("at line 4 of p"));
}

TEST(Parser, RefusesWhatIsMalformedOrUnsupported) {
  const std::pair<std::string, std::string> cases[] = {
      {"x := 1 END", "42601"},
      {"x := (1", "42601"},
      {"x := 'open", "42601"},
      {"EXIT", "42601"},
      {"LOOP EXIT nowhere; END LOOP", "42601"},
      {"<<b>> BEGIN CONTINUE b; END", "42601"},
      {"<<a>> LOOP END LOOP b", "42601"},
      {"RAISE '% %', 1", "42601"},
      {"RAISE 'a', 1", "42601"},
      {"RAISE 'a' USING MESSAGE = 'b'", "42601"},
      {"RAISE SQLSTATE '1'", "42601"},
      {"RAISE no_such_thing", "42704"},
      {"RETURN 1", "42804"},
      {"RETURN NEXT", "42804"},
      {"DECLARE a int; a int; BEGIN END", "42601"},
      {"DECLARE a int NOT NULL; BEGIN END", "22004"},
      {"SELECT 1 INTO a INTO b", "42601"},
      {"GET DIAGNOSTICS a = MESSAGE_TEXT", "42601"},
      {"ROLLBACK", "0A000"},
      {"CREATE TABLE t ()", "0A000"},
      {"a[1][2] := 0", "0A000"},
      {"DELETE FROM t WHERE CURRENT OF c", "0A000"}};
  for (const auto& [statement, code] : cases) {
    EXPECT_EQ(refusal("BEGIN " + statement + "; END").substr(0, 5), code) << statement;
  }
}

TEST(Parser, BoundsNestingAndDeclarations) {
  const auto nested = [](size_t depth) {
    return repeated("BEGIN ", depth) + repeated("END; ", depth);
  };
  EXPECT_EQ(refusal(nested(max_nesting)), "");
  EXPECT_EQ(refusal(nested(max_nesting + 1)).substr(0, 5), "54001");
  EXPECT_EQ(refusal("BEGIN " + repeated("IF a THEN ", 10'000)).substr(0, 5), "54001");
  EXPECT_EQ(
      refusal("BEGIN " + repeated("DECLARE a int; BEGIN END; ", max_declarations + 1)).substr(0, 5),
      "54000");
}

TEST(Parser, BoundsTheLengthOfABody) {
  EXPECT_EQ(refusal("BEGIN RAISE '', " + repeated("1,", max_parts)).substr(0, 5), "54000");
}

TEST(Parser, GivesATreeOrAnErrorWithALineForAnyDamagedBody) {
  const std::string whole = R"(<<a>> DECLARE c CURSOR (k int) FOR SELECT 1; r t%ROWTYPE; BEGIN
      FOR i IN 1..2 BY 1 LOOP CASE i WHEN 1 THEN EXIT a; ELSE $1.x[1] := TG_ARGV[0]; END CASE; END LOOP;
      OPEN c(k := 1); FETCH NEXT FROM c INTO r; EXECUTE $q$ x $q$ INTO r USING 1; RETURN NEW;
      EXCEPTION WHEN SQLSTATE '22012' OR others THEN RAISE E'\n%', 1 USING HINT = 'h'; END a)";
  ASSERT_EQ(refusal(whole, trigger), "");
  std::mt19937 random(1);
  for (int round = 0; round < 500; ++round) {
    std::string text = whole;
    text.erase(random() % text.size(), 1 + random() % 40);
    const std::string error = refusal(text, trigger);
    EXPECT_TRUE(error.empty() || (error.ends_with(" of t") && !error.starts_with("XX"))) << text;
  }
}

TEST(Parser, ReadsABodyInSql) {
  const Owner function{"f", Owner::Gives::value};
  const Body body =
      parse_sql("BEGIN ATOMIC DELETE FROM t; RETURN CASE WHEN a THEN 1 END; END", function);
  ASSERT_EQ(body.statements.size(), 2);
  EXPECT_EQ(std::get<ReturnQuery>(body.statements[1].node).command.sql.text,
            "SELECT CASE WHEN a THEN 1 END");
  EXPECT_FALSE(sql::catching([&] { return parse_sql(" ; ", function); }));
}

TEST(Parser, ReadsACall) {
  const Call call = parse_call(R"(call S."P"(-1.5, f(a, b), x => $1, y := 'a,b');)");
  EXPECT_EQ(call.procedure, (Name{"s", "P"}));
  std::vector<std::string> arguments;
  arguments.reserve(call.arguments.size());
  for (const Argument& one : call.arguments) arguments.push_back(one.name + "=" + one.value.text);
  EXPECT_THAT(arguments, ElementsAre("=-1.5", "=f(a, b)", "x=$1", "y='a,b'"));
  for (const char* text : {"CALL p", "CALL p(1,)", "CALL p(a => 1, 2)", "CALL p() x", "CALL p(1"}) {
    EXPECT_FALSE(sql::catching([&] { return parse_call(text); })) << text;
  }
}

TEST(Conditions, AClassCoversItsMembersAndOthersSparesStopsAndAssertions) {
  EXPECT_TRUE(covers(code_for("integrity_constraint_violation"), "23505"));
  EXPECT_FALSE(covers(code_for("unique_violation"), "23514"));
  EXPECT_TRUE(covers("", "AB123"));
  EXPECT_FALSE(covers("", "57014"));
  EXPECT_FALSE(covers("", "P0004"));
  EXPECT_THAT(codes_named("null_value_not_allowed"), ElementsAre("22004", "39004"));
}

}  // namespace
}  // namespace weir::plpgsql
