// Verifies a reply from /v1/resolve with Go's sumdb packages, as docs/security.md describes it.
package main

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

type inclusion struct {
	Index int64
	Leaf  string
	Proof []string
}

type leaf struct{ From, To, Signature, Statement string }

type head struct {
	size        int64
	root        tlog.Hash
	revocations string
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func require(holds bool, what string) {
	if !holds {
		log.Fatalf("bad %s", what)
	}
}

func digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

func hashes(proof []string) []tlog.Hash {
	all := make([]tlog.Hash, len(proof))
	for i, text := range proof {
		copy(all[i][:], must(hex.DecodeString(text)))
	}
	return all
}

func open(checkpoint, key string) head {
	verifier := must(note.NewVerifier(key))
	lines := strings.Split(must(note.Open([]byte(checkpoint), note.VerifierList(verifier))).Text, "\n")
	require(lines[0] == verifier.Name(), "log name")
	size := must(strconv.ParseInt(lines[1], 10, 64))
	return head{size, must(tlog.ParseHash(lines[2])), strings.TrimPrefix(lines[4], "revocations ")}
}

func (in inclusion) parse() (parsed leaf) {
	require(json.Unmarshal([]byte(in.Leaf), &parsed) == nil, "leaf")
	return parsed
}

func main() {
	var given struct {
		Key, Old string
		Reply    struct {
			Results []struct {
				Release   struct{ Payload string }
				Inclusion inclusion
			}
			Log struct {
				Checkpoint, Revocations string
				Rotations               []inclusion
				Consistency             []string
			}
		}
	}
	require(json.Unmarshal(must(os.ReadFile(os.Args[1])), &given) == nil, "input")
	view, result, key := given.Reply.Log, given.Reply.Results[0], given.Key
	old := open(given.Old, key)

	for _, rotation := range view.Rotations {
		next := rotation.parse()
		text := fmt.Sprintf("skill-registry-rotation-v1\n%d\n%s\n", rotation.Index, next.To)
		signature := must(base64.StdEncoding.DecodeString(next.Signature))
		require(next.From == key && must(note.NewVerifier(key)).Verify([]byte(text), signature), "rotation")
		key = next.To
	}
	now := open(view.Checkpoint, key)
	for _, in := range append(view.Rotations, result.Inclusion) {
		err := tlog.CheckRecord(hashes(in.Proof), now.size, now.root, in.Index, tlog.RecordHash([]byte(in.Leaf)))
		require(err == nil, "inclusion proof")
	}
	require(tlog.CheckTree(hashes(view.Consistency), now.size, now.root, old.size, old.root) == nil, "consistency proof")
	require(digest(view.Revocations) == now.revocations, "revocation list")
	require(digest(result.Release.Payload) == result.Inclusion.parse().Statement, "statement hash")
	fmt.Printf("leaf %d is in a log of %d, which extends %d, after %d rotations\n",
		result.Inclusion.Index, now.size, old.size, len(view.Rotations))
}
