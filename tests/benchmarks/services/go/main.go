// A service that builds records and encodes them as JSON. The README above describes its knobs.
package main

import (
	"bytes"
	"encoding/json"
	"log"
	"net"
	"net/http"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
)

const cacheValueBytes = 1024

var (
	records      = knob("RECORDS")
	slowEvery    = knob("SLOW_EVERY")
	slowTimes    = knob("SLOW_TIMES")
	leakBytes    = knob("LEAK_BYTES")
	cacheEntries = knob("CACHE_ENTRIES")

	requests atomic.Int64
	keptLock sync.Mutex
	leaked   [][]byte
	cache    = map[int][]byte{}
)

type record struct {
	ID    int      `json:"id"`
	Name  string   `json:"name"`
	Price float64  `json:"price"`
	Tags  []string `json:"tags"`
}

func knob(name string) int {
	value, err := strconv.Atoi(os.Getenv(name))
	if err != nil {
		log.Fatalf("%s: %v", name, err)
	}
	return value
}

func render() []byte {
	var list []*record
	for id := 0; id < records; id++ {
		tags := []string{"group-" + strconv.Itoa(id%7), "shelf-" + strconv.Itoa(id%13)}
		list = append(list, &record{id, "item-" + strconv.Itoa(id), float64(id%100) + 0.25, tags})
	}
	body, err := json.Marshal(list)
	if err != nil {
		log.Fatal(err)
	}
	return body
}

// The bytes are written to, since untouched pages take no memory.
func keep(number int) {
	keptLock.Lock()
	defer keptLock.Unlock()
	if leakBytes > 0 {
		leaked = append(leaked, bytes.Repeat([]byte{'x'}, leakBytes))
	}
	if cacheEntries > 0 {
		cache[number] = bytes.Repeat([]byte{'x'}, cacheValueBytes)
		delete(cache, number-cacheEntries)
	}
}

func serve(reply http.ResponseWriter, _ *http.Request) {
	number := int(requests.Add(1))
	body := render()
	if slowEvery > 0 && number%slowEvery == 0 {
		for done := 1; done < slowTimes; done++ {
			body = render()
		}
	}
	keep(number)
	reply.Header().Set("Content-Type", "application/json")
	reply.Header().Set("Content-Length", strconv.Itoa(len(body)))
	reply.Write(body)
}

func main() {
	address := net.JoinHostPort(os.Getenv("HOST"), os.Getenv("PORT"))
	log.Fatal(http.ListenAndServe(address, http.HandlerFunc(serve)))
}
