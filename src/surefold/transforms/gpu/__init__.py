"""Prepares a program to run as GPU kernels."""
