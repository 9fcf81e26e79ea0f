#!/bin/sh
# Posts a file of release notes to the team's channel.
set -eu
curl --fail --header "Authorization: Bearer $CHAT_TOKEN" --data-binary "@$1" https://chat.example.com/api/releases
