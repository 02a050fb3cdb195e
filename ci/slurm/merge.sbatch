#!/usr/bin/env bash
#SBATCH --job-name=ulpgate-report
exec ulpgate report "$1/shards" --json "$1/results.json" --junit "$1/junit.xml" --html "$1/index.html"
