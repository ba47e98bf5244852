"""Starts child processes, finds their whole trees and ends them."""
