# One pattern in std::regex and in RE2. It needs Google Benchmark and RE2, with their headers.
build: c++ -O2 -std=c++17 -falign-functions=64 -o bench bench.cc -lbenchmark -lre2 -pthread
scenarios:
  regex:
    command: ./bench --benchmark_min_time=0.1
