window.BENCHMARK_DATA = {
  "lastUpdate": 1790000100000,
  "repoUrl": "https://example.test/shop",
  "entries": {
    "Go": [
      {
        "commit": {"id": "1111111111111111111111111111111111111111", "message": "Parse faster\n\nWhy.", "timestamp": "2026-09-21T16:00:00+02:00", "author": {"name": "Ada"}},
        "date": 1790000000000,
        "tool": "go",
        "benches": [
          {"name": "BenchmarkParse", "value": 120, "unit": "ns/op\t 800.00 MB/s\t      64 B/op", "extra": "100 times"},
          {"name": "BenchmarkParse - ns/op", "value": 120, "unit": "ns/op"},
          {"name": "BenchmarkParse - B/op", "value": 64, "unit": "B/op"}
        ]
      }
    ],
    "Python": [
      {
        "commit": {"id": "2222222222222222222222222222222222222222"},
        "date": 1790000100000,
        "tool": "pytest",
        "benches": [
          {"name": "test_save", "value": 2.5, "unit": "iter/sec", "range": "stddev: 0.01"},
          {"name": "test_load", "value": null, "unit": "iter/sec"}
        ]
      }
    ]
  }
}
