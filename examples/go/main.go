// Orders keeps orders in PostgreSQL. `orders serve` serves them, and `orders seed` resets the
// database and prints a bearer token.
package main

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

const freshTables = `
DROP TABLE IF EXISTS orders, tokens;
CREATE TABLE tokens (token text PRIMARY KEY);
CREATE TABLE orders (id bigserial PRIMARY KEY, item text NOT NULL);
INSERT INTO orders (item) SELECT 'item ' || n FROM generate_series(1, 1000) n`

type order struct {
	ID   int64  `json:"id"`
	Item string `json:"item"`
}

type service struct{ db *pgxpool.Pool }

func main() {
	db, err := pgxpool.New(context.Background(), os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	switch strings.Join(os.Args[1:], " ") {
	case "serve":
		err = service{db}.serve()
	case "seed":
		err = service{db}.seed(context.Background())
	default:
		err = errors.New("usage: orders serve|seed")
	}
	if err != nil {
		log.Fatal(err)
	}
}

func (s service) seed(ctx context.Context) error {
	random := make([]byte, 16)
	if _, err := rand.Read(random); err != nil {
		return err
	}
	token := hex.EncodeToString(random)
	if _, err := s.db.Exec(ctx, freshTables); err != nil {
		return err
	}
	if _, err := s.db.Exec(ctx, "INSERT INTO tokens VALUES ($1)", token); err != nil {
		return err
	}
	_, err := fmt.Println(token)
	return err
}

func (s service) serve() error {
	http.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	http.HandleFunc("GET /orders/{id}", s.withToken(s.read))
	http.HandleFunc("POST /orders", s.withToken(s.write))
	return http.ListenAndServe(net.JoinHostPort(os.Getenv("HOST"), os.Getenv("PORT")), nil)
}

func (s service) withToken(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		var known bool
		query := "SELECT EXISTS (SELECT FROM tokens WHERE token = $1)"
		if err := s.db.QueryRow(r.Context(), query, token).Scan(&known); err != nil || !known {
			http.Error(w, "unknown token", http.StatusUnauthorized)
			return
		}
		next(w, r)
	}
}

func (s service) read(w http.ResponseWriter, r *http.Request) {
	id, _ := strconv.ParseInt(r.PathValue("id"), 10, 64)
	found := order{ID: id}
	err := s.db.QueryRow(r.Context(), "SELECT item FROM orders WHERE id = $1", id).Scan(&found.Item)
	reply(w, http.StatusOK, found, err)
}

func (s service) write(w http.ResponseWriter, r *http.Request) {
	var placed order
	if err := json.NewDecoder(r.Body).Decode(&placed); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	insert := "INSERT INTO orders (item) VALUES ($1) RETURNING id"
	err := s.db.QueryRow(r.Context(), insert, placed.Item).Scan(&placed.ID)
	reply(w, http.StatusCreated, placed, err)
}

func reply(w http.ResponseWriter, status int, body order, err error) {
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		http.Error(w, "no such order", http.StatusNotFound)
	case err != nil:
		http.Error(w, err.Error(), http.StatusInternalServerError)
	default:
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		json.NewEncoder(w).Encode(body)
	}
}
