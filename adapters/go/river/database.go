package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

// schema holds this process's tables, so that several adapters can share one server.
var schema = "queuespec_" + strings.ToLower(rand.Text()[:12])

// killed is the context key of a flag that cuts one client off from the database.
type killed struct{}

// database connects and makes River's tables, once. It must first be called inside the bubble.
var database = sync.OnceValues(func() (*pgxpool.Pool, error) {
	url := os.Getenv("QUEUESPEC_POSTGRES_URL")
	if url == "" {
		return nil, errors.New("QUEUESPEC_POSTGRES_URL must hold the URL of a PostgreSQL server")
	}
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, err
	}
	// The bubble's time runs fast, and would have the pool test and replace its connections all the time.
	config.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return false }
	config.HealthCheckPeriod, config.MaxConnLifetime = 365*24*time.Hour, 365*24*time.Hour
	config.PrepareConn = func(ctx context.Context, _ *pgx.Conn) (bool, error) {
		if dead, ok := ctx.Value(killed{}).(*atomic.Bool); ok && dead.Load() {
			return true, errors.New("the worker was killed")
		}
		return true, nil
	}
	ctx := context.Background()
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	if _, err := pool.Exec(ctx, "CREATE SCHEMA "+schema); err != nil {
		return nil, fmt.Errorf("cannot use the PostgreSQL server: %w", err)
	}
	migrator, err := rivermigrate.New(riverpgxv5.New(pool), &rivermigrate.Config{Schema: schema, Logger: silent})
	if err == nil {
		_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
	}
	return pool, err
})

// execute runs the adapter's own SQL, in which $schema stands for this process's.
func execute(sql string) error {
	pool, err := database()
	if err == nil {
		_, err = pool.Exec(context.Background(), strings.ReplaceAll(sql, "$schema", schema))
	}
	return err
}

// A driver is River's pgx driver, with a listener that polls.
type driver struct{ *riverpgxv5.Driver }

func (d driver) GetListener(params *riverdriver.GetListenenerParams) riverdriver.Listener {
	return listener{d.Driver.GetListener(params)}
}

// A listener looks for notifications at each `settle`. River's own waits on its socket, which would stop the bubble.
type listener struct{ riverdriver.Listener }

var (
	// nextLook is closed, and replaced, to make every listener look.
	nextLook atomic.Pointer[chan struct{}]
	// notifications counts those that the listeners have found.
	notifications atomic.Int64
)

func lookForNotifications() {
	next := make(chan struct{})
	if last := nextLook.Swap(&next); last != nil {
		close(*last)
	}
}

func (l listener) WaitForNotification(ctx context.Context) (*riverdriver.Notification, error) {
	// Given a context that has ended, pgx returns only what it has already read.
	ended, end := context.WithCancel(ctx)
	end()
	for {
		look := *nextLook.Load()
		// The server sends every notification that is due before it answers.
		if err := l.Ping(context.WithoutCancel(ctx)); err != nil {
			return nil, err
		}
		if notification, err := l.Listener.WaitForNotification(ended); err == nil {
			notifications.Add(1)
			return notification, nil
		}
		select {
		case <-look:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
