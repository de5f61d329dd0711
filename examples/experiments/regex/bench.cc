// Taking a cluster's name out of a statistic's name, as a proxy does for each one at start-up.
#include <benchmark/benchmark.h>
#include <re2/re2.h>

#include <regex>
#include <string>

namespace {

const std::string kNames[] = {
    "cluster.payments_eu_west.upstream_rq_total",
    "cluster.search.upstream_cx_active",
    "http.ingress.downstream_rq_2xx",
    "listener.127.0.0.1_8080.downstream_cx_total",
};
const char kLazy[] = R"(^cluster\.((.*?)\.))";
// It never has to choose between going on and stopping, so RE2 needs one pass.
const char kExact[] = R"(^cluster\.(([^.]+)\.))";

template <typename Search>
void SearchEach(benchmark::State& state, Search search) {
  for (auto _ : state) {
    int found = 0;
    for (const std::string& name : kNames) found += search(name);
    if (found != 2) return state.SkipWithError("it should match the two clusters' names");
  }
}

void BM_std(benchmark::State& state) {
  const std::regex pattern(kLazy, std::regex::optimize);
  std::smatch match;
  SearchEach(state, [&](const std::string& name) { return std::regex_search(name, match, pattern); });
}

void WithRe2(benchmark::State& state, const char* text) {
  const RE2 pattern(text);
  re2::StringPiece with_dot, cluster;
  SearchEach(state, [&](const std::string& name) {
    return RE2::PartialMatch(name, pattern, &with_dot, &cluster);
  });
}

void BM_re2(benchmark::State& state) { WithRe2(state, kLazy); }
void BM_re2_better_pattern(benchmark::State& state) { WithRe2(state, kExact); }

BENCHMARK(BM_std);
BENCHMARK(BM_re2);
BENCHMARK(BM_re2_better_pattern);

}  // namespace

BENCHMARK_MAIN();
