#!/bin/sh
word=Hello
echo "$word, ${1:-world}!"
